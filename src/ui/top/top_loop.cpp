#include "ui/top/top_loop.h"

#include <fcntl.h>
#include <unistd.h>

#include <list>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/launch/job_entry.h"
#include "machine/device/driver_watch.h"
#include "machine/os/signals.h"
#include "ui/top/top_frame.h"

namespace inspan {
namespace {

constexpr auto interval = 1s;

// As a terminal would have left it: of a progress bar, only its last state.
std::vector<std::string> end_of_log(const Path& path) {
  constexpr auto most = static_cast<off_t>(64 * kibibyte);
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t start = std::max<off_t>(lseek(file.get(), 0, SEEK_END) - most, 0);
  lseek(file.get(), start, SEEK_SET);
  const std::string text = strip_escapes(read_some(file.get()).value_or(""));
  std::vector<std::string> lines;
  for (auto line : split(text, '\n')) {
    while (line.ends_with('\r')) line.remove_suffix(1);
    lines.push_back(replace_all(line.substr(line.rfind('\r') + 1), "\t", "    "));
  }
  if (lines.back().empty()) lines.pop_back();
  if (start > 0 && lines.size() > 1) lines.erase(lines.begin());
  if (lines.empty()) lines.emplace_back("(no output yet)");
  return lines;
}

class Top {
 public:
  Top(bool cpu, const Environment& environment)
      : style_(style_for(environment)),
        driver_(cpu, interval),
        overview_reader_(std::make_shared<OverviewReader>(LeaseFolder::default_path(environment),
                                                          jobs_folder(environment))) {}

  void run() {
    draw();
    for (;;) {
      const bool is_tick = gather();
      const bool was_resized = take_signals();
      const auto typed = FullScreen::read_input();
      if (!typed || !take_keys(*typed)) return;
      if (is_tick || was_resized || !typed->empty()) draw();
      wait();
    }
  }

 private:
  void wait() {
    PollSet events;
    events.wake_on(STDIN_FILENO);
    events.wake_on(signals_.fd());
    events.wake_at(next_survey_);
    driver_.watch(events);
    survey_.watch(events);
    log_.watch(events);
    for (const auto& stop : stops_) stop.watch(events);
    events.wait();
  }

  void draw() {
    state_.problem = driver_.problem();
    if (!survey_error_.empty()) state_.problem = survey_error_;
    if (survey_.busy_for() > 3s)
      state_.problem = "reading the jobs has taken " + format_duration(survey_.busy_for());
    screen_.draw(top_frame(state_, terminal_size(STDOUT_FILENO).value_or(TerminalSize()), style_));
  }

  // Whether there is something new to show. A survey follows each answer of the driver, and comes
  // by itself if there is none.
  bool gather() {
    bool has_news = false;
    const bool has_readings = driver_.poll();
    if (const auto& readings = driver_.readings(); has_readings && readings)
      state_.record(*readings);
    if (has_readings || Clock::now() >= next_survey_) {
      next_survey_ = Clock::now() + (has_readings ? interval + 200ms : interval);
      has_news = survey_.is_busy();
      if (!survey_.is_busy()) {
        survey_.start([overview_reader = overview_reader_,
                       scene = GpuScene{driver_.readings(), driver_.problem()}] {
          return overview_reader->look(scene);
        });
      }
      read_log();
    }
    try {
      if (auto overview = survey_.take()) {
        state_.update(std::move(*overview));
        survey_error_.clear();
        has_news = true;
      }
    } catch (const Error& error) {
      survey_error_ = error.what();
      has_news = true;
    }
    const bool has_log = take_log();
    return take_stops() || has_log || has_news;
  }

  void read_log() {
    if (state_.page != Page::log || log_.is_busy() || !state_.selected || !state_.selected->record)
      return;
    log_of_ = state_.selected->pid;
    log_.start(
        [path = state_.selected->record->folder / job_output_file] { return end_of_log(path); });
  }

  bool take_log() {
    auto lines = log_.take();
    // It stands still while its reader has scrolled back.
    if (!lines || !state_.selected || state_.selected->pid != log_of_ ||
        (state_.log && state_.scroll > 0))
      return false;
    state_.log = std::move(*lines);
    return true;
  }

  bool take_stops() {
    return stops_.remove_if([&](Background<std::string>& stop) {
      const auto outcome = stop.take();
      if (outcome) state_.message = *outcome;
      return outcome.has_value();
    }) > 0;
  }

  void stop(const JobRecord& job) {
    stops_.emplace_back().start([job]() -> std::string {
      try {
        stop_jobs({job}, false);
        return fmt::format("job {} has stopped", job.id);
      } catch (const Error& error) {
        return error.what();
      }
    });
  }

  bool take_signals() {
    bool any = false;
    for (; const auto signal = signals_.next(); any = true) {
      signal->number == SIGTSTP ? screen_.suspend() : screen_.retake();
    }
    return any;
  }

  // False to quit.
  bool take_keys(std::string_view typed) {
    using enum TopState::Effect;
    while (!typed.empty()) {
      const std::size_t rows = terminal_size(STDOUT_FILENO).value_or(TerminalSize()).rows;
      const auto effect = state_.press(take_key(typed), std::max<std::size_t>(rows, 4) - 3);
      if (effect == quit) return false;
      if (effect == redraw) screen_.retake();
      if (effect == read_log) this->read_log();
      if (effect == stop_job && state_.selected && state_.selected->record)
        stop(*state_.selected->record);
    }
    return true;
  }

  Style style_;
  TopState state_;
  DriverWatch driver_;
  std::shared_ptr<OverviewReader> overview_reader_;
  Instant next_survey_ = Clock::now() + 200ms;
  std::string survey_error_;
  pid_t log_of_ = 0;
  Background<Overview> survey_;
  Background<std::vector<std::string>> log_;
  std::list<Background<std::string>> stops_;
  SignalQueue signals_{SIGWINCH, SIGTSTP, SIGCONT};
  FullScreen screen_;  // last, so that the terminal comes back before any thread is waited for
};

}  // namespace

void run_top(bool cpu, const Environment& environment) {
  Top(cpu, environment).run();
}

}  // namespace inspan

#include "tuning/loop/trial_check.h"

#include <csignal>

#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/launch/job_control.h"
#include "machine/lease/slots.h"
#include "machine/os/host.h"
#include "tuning/loop/trial_job.h"
#include "tuning/loop/trial_remarks.h"

namespace inspan {
namespace {

class ScratchFolder {
 public:
  ScratchFolder()
      : path_(std::filesystem::temp_directory_path() / ("inspan-check-" + random_id())) {
    make_folders(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

std::vector<SeenSource> seen_by(const TrialMetrics& metrics) {
  std::vector<SeenSource> seen;
  for (const MetricSource* source : metrics.sources()) {
    if (!source->seen().values().empty())
      seen.emplace_back(std::string(source->id()), source->seen().values());
  }
  return seen;
}

std::string last_lines_of(const Path& log) {
  constexpr std::size_t most = 10;
  const std::string text = read_file(log).value_or("");
  const auto lines = split(trim(text), '\n');
  std::vector<std::string> last;
  for (const auto line : std::span(lines).last(std::min(most, lines.size())))
    last.push_back(shorten(printable(trim(line).substr(trim(line).rfind('\r') + 1)), 200));
  return join(last, "\n");
}

class TrialChecker {
 public:
  TrialChecker(const SearchOptions& options, const Pool& pool, const Notify& note)
      : options_(options), note_(note), gpus_(pool.machine()), slots_(pool, options.request, 1) {}

  TrialCheck check() {
    const Path folder = scratch_.path() / "trial";
    TrialCheck check;
    if (auto claim = wait_for_lease()) {
      const auto prepare = [&] {
        JobOptions job = prepare_job(options_, folder, 0, run_.recorder().settings());
        check.command = job.command.arguments;
        return job;
      };
      run_.start(prepare, std::move(*claim), {reaper_, gpus_, topics_}, note_);
      follow_trial();
    }
    const TrialRecorder& recorder = run_.recorder();
    check.settings = recorder.settings();
    check.seen = seen_by(recorder.sources());
    check.stop_signal = control_.stop_signal();
    for (const auto& [topic, remark] : early_remarks_on(run_, options_))
      check.warnings.push_back(remark.text);
    if (recorder.has_given_a_value()) {
      check.source = recorder.sources().source().id();
      check.value = recorder.curve().last().value_or(MetricReading()).point;
    } else if (const auto values = recorder.end().values; !values.empty()) {
      check.value = {.value = values.front()};
    }
    const bool was_cut_short = is_told_to_stop_ || check.stop_signal != 0;
    if (!check.value || !was_cut_short)
      check.failure = (was_cut_short ? recorder.end() : run_.end()).failure;
    check.output = last_lines_of(log_file(folder, run_.failed_rank()));
    return check;
  }

 private:
  AssignedTrial first_trial() const {
    Random random(options_.seed, 0);
    const Json fixed = options_.tries.empty() ? Json() : options_.tries.front();
    return {.configuration = cache_.space()
                                 .configure(0, {.fixed = fixed}, options_.sampler, random)
                                 .value_or(Configuration()),
            .is_control = true};
  }

  std::optional<JobClaim> wait_for_lease() {
    for (;;) {
      control_.dispatch([](const Order& /*order*/) {}, note_);
      if (control_.stop_signal() != 0) return std::nullopt;
      auto leases = slots_.gather(1, false, true, note_);
      if (!leases.empty()) return std::move(leases.front());
      PollSet events;
      control_.watch(events);
      slots_.watch(events, 1);
      events.wait();
    }
  }

  void follow_trial() {
    for (;;) {
      slots_.keep_leases();
      gpus_.poll();
      run_.poll();
      control_.dispatch([&](const Order& order) { run_.send(order); }, note_);
      if (run_.decide(is_told_to_stop_ || control_.stop_signal() != 0)) return;
      // A script that prints its metric often logs it next, or prints others.
      if (run_.recorder().curve().last()) stop_at_ = std::min(stop_at_, Clock::now() + 1s);
      if (Clock::now() >= stop_at_ && !std::exchange(is_told_to_stop_, true))
        run_.send({.signal = SIGTERM});
      if (stop_at_ == never && Clock::now() >= next_note_) note_names();
      PollSet events;
      control_.watch(events);
      gpus_.watch(events);
      slots_.watch(events, 0);
      run_.watch(events);
      if (!is_told_to_stop_) events.wake_at(stop_at_ != never ? stop_at_ : next_note_);
      events.wait();
    }
  }

  // So that whoever has mistyped the metric need not wait for the trial's end.
  void note_names() {
    next_note_ = Clock::now() + 5s;
    std::vector<std::string> names;
    for (const MetricSource* source : run_.recorder().sources().sources()) {
      if (!source->seen().values().empty()) names.push_back(source->seen().names());
    }
    if (names.empty() || !topics_.insert(join(names, ", ")).second) return;
    note_(fmt::format("waiting for {}; so far the trial has given {}", options_.metric.name,
                      join(names, ", ")));
  }

  const SearchOptions& options_;
  const Notify& note_;
  ScratchFolder scratch_;
  GpuReader gpus_;
  Slots slots_;
  JobControl control_;
  Reaper reaper_;
  std::set<std::string> topics_;
  // Nothing is stored in it. An objective's parameters are drawn as for a study without trials.
  std::unique_ptr<Database> database_ = open_database(
      {.file = scratch_.path() / "empty.db"}, Access::write, [](auto /*waited*/) { return false; });
  TrialCache cache_{*database_, 0, options_.definition, Curves::of_pruned};
  TrialChooser chooser_{options_, cache_};
  StepPatterns patterns_;
  TrialRun run_{options_, chooser_, patterns_, first_trial()};
  Instant stop_at_ = never;
  bool is_told_to_stop_ = false;
  Instant next_note_ = Clock::now() + 3s;
};

}  // namespace

TrialCheck check_trial(const SearchOptions& options, const Pool& pool, const Notify& note) {
  return TrialChecker(options, pool, note).check();
}

}  // namespace inspan

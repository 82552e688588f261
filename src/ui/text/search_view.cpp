#include "ui/text/search_view.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "ui/text/trial_text.h"

namespace inspan {
namespace {

std::optional<Seconds> time_left(const SearchProgress& progress) {
  constexpr int recent = 50;
  const auto& trials = progress.cache.trials();
  Seconds sum{};
  int count = 0;
  for (auto trial = trials.rbegin(); trial != trials.rend() && count < recent; ++trial) {
    if (!trial->duration || trial->left_out) continue;
    sum += *trial->duration;
    ++count;
  }
  const TrialCounts tally = progress.cache.counts();
  if (count == 0 || tally.running == 0 || progress.total == endless || progress.spending ||
      tally.finished >= progress.total)
    return std::nullopt;
  const Seconds mean = sum / count;
  Seconds work = mean * static_cast<double>(progress.total - tally.finished);
  for (const auto& live : progress.live) work -= std::min(live.elapsed, mean);
  return work / static_cast<double>(tally.running);
}

SearchStanding standing_of(const SearchOptions& options, const SearchProgress& progress) {
  const Trial* best = progress.cache.best();
  return {.finished = progress.finished,
          .total = progress.total == endless ? std::nullopt : std::optional(progress.total),
          .metric = options.metric.name,
          .best = best != nullptr ? best->value() : std::nullopt};
}

// A search that was sent to the background must not draw over the shell.
bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

SearchView::SearchView(const SearchOptions& options, const std::optional<Path>& log_file,
                       Launcher& launcher)
    : options_(options),
      launcher_(launcher),
      live_(terminal_size(STDOUT_FILENO) && terminal_size(STDERR_FILENO) &&
            !(options.hosted && options.hosted->prints)) {
  if (!log_file) return;
  if (log_file->has_parent_path()) make_folders(log_file->parent_path());
  log_ = open_file(*log_file, O_WRONLY | O_CREAT | O_APPEND);
}

void SearchView::note(const std::string& text) {
  print(labelled("inspan", text));
}

void SearchView::warn(const std::string& text) {
  print(labelled("warning", text));
}

void SearchView::fail(const std::string& text) {
  launcher_.note_error(text);
  print(labelled("error", text));
}

void SearchView::study_opened(const Study& study) {
  launcher_.update([&](JobRecord& record) { record.study = study.name; });
  launcher_.ready();
  live_ = live_ && terminal_size(STDERR_FILENO);
}

void SearchView::trial_ended(const Trial& trial, const SearchProgress& progress) {
  const std::string line = trial_line(options_, trial, progress) + "\n";
  // The table has no room for a failure's reason.
  if (live_ && trial.failure.empty() && !is_in_background()) return log(line);
  print(line);
}

Instant SearchView::show(const SearchProgress& progress) {
  std::vector<int> devices;
  for (const auto& trial : progress.live) {
    for (const auto& device : trial.devices) devices.push_back(device.index);
  }
  std::ranges::sort(devices);
  const Instant next_record =
      launcher_.set_search_standing(devices, standing_of(options_, progress));
  if (!live_) return next_record;
  if (Clock::now() >= next_draw_) draw(progress);
  return next_draw_;
}

void SearchView::show_last(const SearchProgress& progress) {
  launcher_.update([&](JobRecord& record) { record.search = standing_of(options_, progress); });
  if (live_) draw(progress);
  drawn_.clear();
}

void SearchView::draw(const SearchProgress& progress) {
  next_draw_ = Clock::now() + 200ms;
  if (is_in_background()) return drawn_.clear();
  if (progress.cache.trials().empty()) return;
  const auto size = terminal_size(STDERR_FILENO).value_or(TerminalSize());
  auto lines = live_table(options_, progress, time_left(progress), size);
  if (lines == drawn_) return;
  write_all(STDERR_FILENO, erase_table() + join(lines, "\n") + "\n");
  drawn_ = std::move(lines);
}

std::string SearchView::erase_table() {
  const std::size_t columns = terminal_size(STDERR_FILENO).value_or(TerminalSize()).columns;
  std::size_t rows = 0;
  // After the window has narrowed, a line takes several rows.
  for (const auto& line : std::exchange(drawn_, {})) {
    rows += std::max<std::size_t>((display_width(line) + columns - 1) / columns, 1);
  }
  return rows == 0 ? "" : fmt::format("\r\x1b[{}A\x1b[J", rows);
}

void SearchView::print(const std::string& text) {
  write_all(STDERR_FILENO, erase_table() + text);
  log(text);
}

void SearchView::log(std::string_view text) {
  launcher_.log(text);
  if (!log_ || text.empty()) return;
  const std::string time = format_local(WallClock::now()).substr(0, 19);
  std::string stamped;
  for (const auto line : split(text.substr(0, text.size() - 1), '\n')) {
    stamped += fmt::format("{} {}\n", time, line);
  }
  if (write_all(log_.get(), stamped)) return;
  log_.close();
  const std::string warning =
      labelled("warning", "the log file cannot be written: " + errno_text());
  write_all(STDERR_FILENO, erase_table() + warning);
}

}  // namespace inspan

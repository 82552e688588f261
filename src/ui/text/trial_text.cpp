#include "ui/text/trial_text.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "ui/text/table.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

Row table_row(const std::vector<std::string>& names, const Trial& trial,
              const SearchProgress& progress) {
  const auto live = std::ranges::find(progress.live, trial.number, &LiveTrial::number);
  const bool is_live = live != progress.live.end();
  auto value = trial.value();
  if (is_live) value = live->value;
  const auto duration = is_live ? live->elapsed : trial.duration;
  const bool is_best = &trial == progress.cache.best() && trial.values.size() == 1;
  const std::string state = is_best ? "best" : standing_word(trial);

  Row row{std::to_string(trial.number), state, trial.devices,
          duration ? format_duration(*duration) : "", value ? brief_number(*value) : ""};
  for (const auto& name : names) row.push_back(setting_cell(trial, name));
  row.push_back(trial.failure.empty() ? metrics_text(is_live ? live->metrics : trial.metrics())
                                      : trial.failure);
  return row;
}

std::string fraction(std::size_t finished, std::size_t total) {
  return total == endless ? std::to_string(finished) : fmt::format("{}/{}", finished, total);
}

// "7/20" of the trials, or "2.4/10" of the budget.
std::string how_far(const Budget& budget, const SearchProgress& progress) {
  if (!progress.spending) return fraction(progress.finished, progress.total);
  if (budget.seconds == 0)
    return fmt::format("{:.1f}/{}", progress.spending->trainings.value_or(0),
                       brief_number(budget.trainings));
  return format_duration(Seconds(progress.spending->seconds)) + "/" +
         format_duration(Seconds(budget.seconds));
}

std::string progress_bar(const Budget& budget, const SearchProgress& progress,
                         std::optional<Seconds> time_left) {
  constexpr std::size_t length = 24;
  const TrialCounts tally = progress.cache.counts();
  std::size_t filled =
      std::min(tally.finished, progress.total) * length / std::max<std::size_t>(progress.total, 1);
  std::string text = fraction(tally.finished, progress.total) + " trials";
  if (progress.spending) {
    const double part = std::min(part_spent(*progress.spending, budget), 1.0);
    filled = std::max(filled, static_cast<std::size_t>(part * length));
    text = describe_spending(*progress.spending, budget) + ", " + text;
  }
  if (progress.total != endless || progress.spending) {
    text =
        fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(length - filled, '-'), text);
  }
  if (tally.pruned > tally.paused) text += fmt::format(", {} pruned", tally.pruned - tally.paused);
  if (tally.paused > 0) text += fmt::format(", {} paused", tally.paused);
  if (const std::size_t failed = tally.finished - tally.complete - tally.pruned)
    text += fmt::format(", {} failed", failed);
  if (time_left) text += fmt::format(", about {} left", format_duration(*time_left));
  return text;
}

}  // namespace

std::string trial_line(const SearchOptions& options, const Trial& trial,
                       const SearchProgress& progress) {
  std::string verdict = trial.is_complete() ? ": " : " " + standing_word(trial);
  if (trial.state == TrialState::pruned && trial.value()) verdict += " at ";
  if (trial.value()) verdict += result_text(options.definition.objectives, trial);
  std::string line = fmt::format(
      "[{}] trial {}{} with {} in {}", how_far(options.scheduler.budget, progress), trial.number,
      verdict, settings_text(trial), format_duration(trial.duration.value_or(0s)));
  const Trial* best = options.definition.objectives.size() == 1 && options.repeats.empty()
                          ? progress.cache.best()
                          : nullptr;
  if (trial.state == TrialState::fail) {
    line += ": " + trial.failure;
  } else if (best == &trial) {
    line += "; new best";
  } else if (best != nullptr) {
    line += fmt::format("; best {} (trial {})", brief_number(best->value().value_or(NAN)),
                        best->number);
  }
  return printable(line);
}

std::vector<std::string> live_table(const SearchOptions& options, const SearchProgress& progress,
                                    std::optional<Seconds> time_left, TerminalSize size) {
  const std::size_t room = std::clamp<std::size_t>(size.rows, 5, 20) - 4;
  const auto& trials = progress.cache.trials();
  std::set<const Trial*> shown;
  if (const Trial* best = progress.cache.best()) shown.insert(best);
  for (const auto* places : {&progress.cache.running(), &progress.cache.waiting()}) {
    for (auto place = places->begin(); place != places->end() && shown.size() < room; ++place)
      shown.insert(&trials[*place]);
  }
  for (auto trial = trials.rbegin(); trial != trials.rend() && shown.size() < room; ++trial) {
    shown.insert(&*trial);
  }

  std::vector<std::string> names;
  for (const Trial* trial : shown) {
    for (const auto& [parameter, value] : trial->settings) {
      if (std::ranges::count(names, parameter->name) == 0) names.push_back(parameter->name);
    }
  }
  std::vector<Row> rows{{"TRIAL", "STATE", "ON", "TIME", options.metric.name}};
  for (const auto& name : names) rows.front().push_back(shorten(printable(name), 14));
  rows.front().emplace_back();
  for (const Trial* trial : shown) rows.push_back(table_row(names, *trial, progress));

  const std::size_t width = std::max<std::size_t>(size.columns, 2) - 1;
  auto lines = render_table(std::move(rows), width);
  lines.push_back(shorten(progress_bar(options.scheduler.budget, progress, time_left), width));
  return lines;
}

}  // namespace inspan

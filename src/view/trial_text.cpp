#include "view/trial_text.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "study/distribution.h"
#include "view/table.h"

namespace inspan {
namespace {

std::string metrics_text(const Metrics& metrics) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : metrics) pairs.push_back(name + "=" + brief_number(value));
  return join(pairs, " ");
}

std::string point_text(const Space& space, const Trial& trial) {
  if (!trial.point) return "parameters outside this space";
  std::vector<std::string> pairs;
  for (std::size_t i = 0; i < space.size(); ++i) {
    pairs.push_back(space[i].name + "=" + space[i].text((*trial.point)[i]));
  }
  return join(pairs, " ");
}

std::string result_text(const SearchOptions& options, const Trial& trial) {
  const std::string beside = trial.metrics.empty() ? "" : " (" + metrics_text(trial.metrics) + ")";
  return fmt::format("{}={}{}", options.metric.name, brief_number(trial.value.value_or(NAN)),
                     beside);
}

std::string table_cell(const Parameter& parameter, double value) {
  return parameter.step == 0 ? fmt::format("{:.3g}", value) : shorten(parameter.text(value), 14);
}

Row table_row(const Space& space, const Trial& trial, const Progress& progress) {
  const auto live = std::ranges::find(progress.live, trial.number, &LiveTrial::number);
  const bool is_live = live != progress.live.end();
  auto value = trial.value;
  if (is_live && live->last) value = live->last->value;
  const auto duration = is_live ? live->elapsed : trial.duration;
  std::string state =
      trial.state == TrialState::fail ? "failed" : lowercase(to_string(trial.state));
  if (&trial == progress.ledger.best()) state = "best";

  Row row{std::to_string(trial.number), state, trial.devices,
          duration ? format_duration(*duration) : "", value ? brief_number(*value) : ""};
  for (std::size_t i = 0; i < space.size(); ++i) {
    row.push_back(trial.point ? table_cell(space[i], (*trial.point)[i]) : "");
  }
  row.push_back(trial.failure.empty() ? metrics_text(is_live ? live->metrics : trial.metrics)
                                      : trial.failure);
  return row;
}

std::string progress_bar(const Progress& progress, std::optional<Seconds> time_left) {
  constexpr std::size_t length = 24;
  const Tally tally = progress.ledger.tally();
  const std::size_t filled = std::min(tally.finished, progress.total) * length / progress.total;
  std::string text = fmt::format("[{}{}] {}/{} trials", std::string(filled, '#'),
                                 std::string(length - filled, '-'), tally.finished, progress.total);
  if (tally.finished > tally.complete)
    text += fmt::format(", {} failed", tally.finished - tally.complete);
  if (time_left) text += fmt::format(", about {} left", format_duration(*time_left));
  return text;
}

Json trial_json(const Space& space, const Study& study, const Trial& trial) {
  const auto number = [](double value) {
    return std::isfinite(value) ? Json(value) : Json(brief_number(value));
  };
  Json params;
  for (std::size_t i = 0; trial.point && i < space.size(); ++i) {
    params[space[i].name] = to_external(space[i], (*trial.point)[i]);
  }
  Json metrics = Json::object();
  for (const auto& [name, value] : trial.metrics) metrics[name] = number(value);
  return {{"number", trial.number},
          {"state", to_string(trial.state)},
          {"value", trial.value ? number(*trial.value) : Json()},
          {"params", params},
          {"metrics", metrics},
          {"failure", trial.failure.empty() ? Json() : Json(trial.failure)},
          {"left_out", trial.left_out},
          {"seconds", trial.duration ? Json(std::round(*trial.duration / 1ms) / 1000) : Json()},
          {"folder", std::filesystem::absolute(study.trial_folder(trial.number))}};
}

}  // namespace

std::string trial_line(const SearchOptions& options, const Trial& trial, const Progress& progress) {
  std::string line = fmt::format(
      "[{}/{}] trial {}{} with {} in {}", progress.finished, progress.total, trial.number,
      trial.value ? ": " + result_text(options, trial) : " failed",
      point_text(options.command.space(), trial), format_duration(trial.duration.value_or(0s)));
  const Trial* best = progress.ledger.best();
  if (!trial.value) {
    line += ": " + trial.failure;
  } else if (best == &trial) {
    line += "; new best";
  } else if (best != nullptr) {
    line +=
        fmt::format("; best {} (trial {})", brief_number(best->value.value_or(NAN)), best->number);
  }
  return printable(line);
}

std::vector<std::string> live_table(const SearchOptions& options, const Progress& progress,
                                    std::optional<Seconds> time_left, TerminalSize size) {
  const std::size_t room = std::clamp<std::size_t>(size.rows, 5, 20) - 4;
  const auto& trials = progress.ledger.trials();
  std::set<const Trial*> shown;
  if (const Trial* best = progress.ledger.best()) shown.insert(best);
  for (const Trial* trial : progress.ledger.unfinished()) {
    if (shown.size() < room) shown.insert(trial);
  }
  for (auto trial = trials.rbegin(); trial != trials.rend() && shown.size() < room; ++trial) {
    shown.insert(&*trial);
  }

  const Space& space = options.command.space();
  std::vector<Row> rows{{"TRIAL", "STATE", "ON", "TIME", options.metric.name}};
  for (const auto& parameter : space) rows.front().push_back(shorten(parameter.name, 14));
  rows.front().emplace_back();
  for (const Trial* trial : shown) rows.push_back(table_row(space, *trial, progress));

  const std::size_t width = std::max<std::size_t>(size.columns, 2) - 1;
  auto lines = render_table(std::move(rows), width);
  lines.push_back(shorten(progress_bar(progress, time_left), width));
  return lines;
}

std::string search_summary(const SearchOptions& options, const SearchResult& result,
                           const std::string& reproduce) {
  if (!result.best) return "";
  const Trial& best = *result.best;
  std::vector<Row> rows{
      {"best trial:", fmt::format("{} of study {}", best.number, result.study.name)},
      {"result:", result_text(options, best)},
      {"parameters:", point_text(options.command.space(), best)}};
  if (!best.worker.empty()) rows.push_back({"files:", result.study.trial_folder(best.number)});
  if (!reproduce.empty()) rows.push_back({"reproduce:", reproduce});
  return join(render_table(std::move(rows)), "\n") + "\n";
}

std::string search_json(const SearchOptions& options, const SearchResult& result,
                        const std::string& reproduce) {
  const Space& space = options.command.space();
  Json trials = Json::array();
  for (const auto& trial : result.trials) trials.push_back(trial_json(space, result.study, trial));
  return dump_json(
             {{"study", result.study.name},
              {"storage", "sqlite:///" + std::filesystem::absolute(options.database).string()},
              {"direction", to_string(options.definition.direction)},
              {"metric", options.metric.name},
              {"best", result.best ? trial_json(space, result.study, *result.best) : Json()},
              {"reproduce", reproduce.empty() ? Json() : Json(reproduce)},
              {"trials", trials}},
             2) +
         "\n";
}

}  // namespace inspan

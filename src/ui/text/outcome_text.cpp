#include "ui/text/outcome_text.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/loop/failure_triage.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

std::vector<std::string> texts_of(const StudyOutcome& outcome, bool warnings) {
  std::vector<std::string> texts;
  for (const Caveat& caveat : outcome.caveats) {
    if (caveat.is_warning == warnings) texts.push_back(caveat.text);
  }
  return texts;
}

std::string counts_by_cause(const std::vector<const Trial*>& failed) {
  constexpr std::size_t most = 5;
  std::map<std::string, std::vector<const Trial*>> causes;
  for (const Trial* trial : failed) causes[cause_of(trial->failure)].push_back(trial);
  std::vector<std::vector<const Trial*>> groups;
  for (auto& [cause, group] : causes) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.size(); });
  std::string text;
  std::size_t rest = failed.size();
  for (const auto& group : std::span(groups).first(std::min(most, groups.size()))) {
    const Trial& first = *group.front();
    text +=
        fmt::format("\n{} like trial {}: {}", group.size(), first.number,
                    first.failure.empty() ? "no cause was stored" : shorten(first.failure, 200));
    rest -= group.size();
  }
  return rest == 0 ? text : text + fmt::format("\n{} for other causes", rest);
}

std::string counts_by_device(const StudyResults& results, std::string_view noun) {
  std::map<std::pair<std::string, std::int64_t>, std::pair<std::size_t, std::size_t>> devices;
  for (const Trial& trial : results.trials) {
    for (const std::int64_t device : trial.is_finished() ? trial.device_indices() : Ids()) {
      auto& [failed, all] = devices[{trial.host, device}];
      failed += trial.state == TrialState::fail ? 1 : 0;
      ++all;
    }
  }
  if (devices.empty()) return "";
  const bool has_hosts = devices.begin()->first.first != devices.rbegin()->first.first;
  std::vector<std::string> counts;
  for (const auto& [place, count] : devices) {
    if (count.first == 0) continue;
    counts.push_back(fmt::format("{} of {} on {} {}{}", count.first, count.second, noun,
                                 place.second, has_hosts ? " of " + place.first : ""));
  }
  return counts.empty() ? "" : "\nby device: " + shorten(join(counts, ", "), 1000);
}

// As its last search had it, if its trials have kept count.
std::optional<std::pair<Budget, Spending>> stored_budget(const StudyResults& results) {
  const Json& record = results.study.record;
  const auto number = [&](const char* path) {
    return number_from_json(record.value(Json::json_pointer(path), Json())).value_or(0);
  };
  if (!record.value("budget", Json()).is_object()) return std::nullopt;
  const Budget budget{number("/budget/trainings"), number("/budget/seconds")};
  const Spending spending{.trainings = number("/spent/trainings"),
                          .seconds = number("/spent/seconds")};
  if (!budget.is_set() || !record.contains("spent")) return std::nullopt;
  return std::pair(budget, spending);
}

std::string pareto_table(const StudyResults& results) {
  constexpr std::size_t most = 30;
  const auto front = results.pareto_set();
  std::vector<Row> rows{{"TRIAL"}};
  for (const Objective& objective : results.study.objectives)
    rows.front().push_back(objective.metric);
  rows.front().emplace_back("PARAMETERS");
  for (const Trial* trial : std::span(front).first(std::min(most, front.size()))) {
    Row& row = rows.emplace_back(Row{std::to_string(trial->number)});
    for (const double value : trial->values) row.push_back(brief_number(value));
    row.push_back(settings_text(*trial));
  }
  return count_of(front.size(), "trial") + " that no other beats in every objective\n" +
         join(render_table(std::move(rows)), "\n") +
         (front.size() > most ? "\ninspan study show has the rest" : "");
}

}  // namespace

std::string why_no_best(const StudyResults& results) {
  const Trial* nearest = nullptr;
  for (const Trial& trial : results.trials) {
    if (!trial.is_complete() || trial.is_feasible()) continue;
    if (nearest == nullptr ||
        std::ranges::max(trial.excesses()) < std::ranges::max(nearest->excesses()))
      nearest = &trial;
  }
  const bool has_cut_short =
      std::ranges::count(results.trials, TrialState::pruned, &Trial::state) > 0;
  if (nearest == nullptr && has_cut_short) {
    return "no trial has a result, since none that was trained to its end has succeeded\n"
           "with a larger --budget or -n, the same command tries the next best";
  }
  if (nearest == nullptr) return "no trial has a result";
  const auto constraints = results.study.constraints();
  return printable(fmt::format("no trial meets its constraints{}; the nearest is trial {}, with {}",
                               constraints.empty() ? "" : ", " + join(constraints, " and "),
                               nearest->number, result_text(results.study.objectives, *nearest)));
}

StudyOutcome outcome_of(const StudyResults& results) {
  const Trial* best = results.best();
  return {.results = results,
          .best = best,
          .reproduce = best != nullptr ? results.reproduction(*best).command : "",
          .caveats = caveats_of(results),
          .budget = stored_budget(results)};
}

Facts caveat_facts(const StudyOutcome& outcome) {
  Facts facts;
  for (const auto& text : texts_of(outcome, true)) facts.emplace_back("warning", text);
  for (const auto& text : texts_of(outcome, false)) facts.emplace_back("note", text);
  return facts;
}

Facts best_facts(const StudyOutcome& outcome) {
  if (outcome.best == nullptr) return {};
  const StudyResults& results = outcome.results;
  const Trial& best = *outcome.best;
  Facts facts{{"best trial", fmt::format("{} of study {}", best.number, results.study.name)},
              {"result", result_text(results.study.objectives, best)},
              {"parameters", settings_text(best)}};
  if (results.study.objectives.size() > 1)
    facts.emplace(facts.begin(), "Pareto set", pareto_table(results));
  if (outcome.budget)
    facts.emplace_back("spent", describe_spending(outcome.budget->second, outcome.budget->first));
  if (!best.worker.empty())
    facts.emplace_back("files", trial_folder(results.study.folder(results.location), best.number));
  if (const CodeVersion* code = results.code_of(best);
      code != nullptr && (results.code.size() > 1 || !code->commit.empty())) {
    facts.emplace_back("code", "version " + best.code.version +
                                   (code->commit.empty() ? ""
                                                         : ", in a checkout of git commit " +
                                                               code->commit.substr(0, 12)));
  }
  std::ranges::move(caveat_facts(outcome), std::back_inserter(facts));
  // Last, where scripts look for it.
  if (!outcome.reproduce.empty()) facts.emplace_back("reproduce", outcome.reproduce);
  return facts;
}

std::vector<const Trial*> all_trials(const StudyResults& results) {
  std::vector<const Trial*> trials;
  for (const Trial& trial : results.trials) trials.push_back(&trial);
  return trials;
}

Json outcome_json(const StudyOutcome& outcome, const std::vector<const Trial*>& trials) {
  const StudyResults& results = outcome.results;
  const Path folder = results.study.folder(results.location);
  Json entries = Json::array();
  for (const Trial* trial : trials) entries.push_back(trial_json(*trial, folder));
  Json versions = Json::object();
  for (const auto& [id, version] : results.code) versions[id] = version.to_json();
  Json objectives = Json::array();
  for (const auto& [metric, direction] : results.study.objectives)
    objectives.push_back({{"metric", metric}, {"direction", to_string(direction)}});
  Json front = Json::array();
  for (const Trial* trial : results.pareto_set()) front.push_back(trial_json(*trial, folder));
  Json budget;
  if (outcome.budget) {
    const auto& [limit, spent] = *outcome.budget;
    budget = {{"unit", limit.seconds > 0 ? "seconds" : "trainings"},
              {"total", limit.seconds > 0 ? limit.seconds : limit.trainings},
              {"spent", limit.seconds > 0 ? spent.seconds : spent.trainings.value_or(0)}};
  }
  return {{"study", results.study.name},
          {"storage", results.location.url()},
          {"direction", to_string(results.study.objective().direction)},
          {"metric", results.study.objective().metric},
          {"objectives", std::move(objectives)},
          {"constraints", results.study.constraints()},
          {"budget", std::move(budget)},
          {"pareto", std::move(front)},
          {"best", outcome.best != nullptr ? trial_json(*outcome.best, folder) : Json()},
          {"reproduce", text_or_null(outcome.reproduce)},
          {"warnings", texts_of(outcome, true)},
          {"notes", texts_of(outcome, false)},
          {"git_commit", results.study.record.value("git_commit", Json())},
          {"code_versions", std::move(versions)},
          {"trials", std::move(entries)}};
}

Json best_json(const StudyOutcome& outcome) {
  const Json whole = outcome_json(outcome, {});
  Json entry = whole["best"];
  for (const char* key : {"study", "reproduce", "warnings", "notes", "pareto"})
    entry[key] = whole[key];
  return entry;
}

std::string failure_summary(const StudyResults& results, std::string_view noun) {
  auto failed = all_trials(results);
  std::erase_if(failed, [](const Trial* trial) { return trial->state != TrialState::fail; });
  if (failed.empty()) return "";
  const auto left_out = std::ranges::count_if(failed, &Trial::left_out);
  return fmt::format(
      "{} failed{}{}{}", count_of(failed.size(), "trial"),
      left_out > 0 ? fmt::format(", {} of them left out of the total", left_out) : "",
      counts_by_cause(failed), counts_by_device(results, noun));
}

}  // namespace inspan

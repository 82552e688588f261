#include "ui/text/outcome_text.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/loop/failure_triage.h"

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

}  // namespace

StudyOutcome outcome_of(const StudyResults& results) {
  const Trial* best = results.best();
  return {.results = results,
          .best = best,
          .reproduce = best != nullptr ? results.reproduction(*best).command : "",
          .caveats = caveats_of(results)};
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
              {"result", result_text(results.study.objective().metric, best)},
              {"parameters", settings_text(best)}};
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
  return {{"study", results.study.name},
          {"storage", results.location.url()},
          {"direction", to_string(results.study.objective().direction)},
          {"metric", results.study.objective().metric},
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
  for (const char* key : {"study", "reproduce", "warnings", "notes"}) entry[key] = whole[key];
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

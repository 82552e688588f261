#include "tuning/study/caveats.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/search/importance.h"
#include "tuning/search/range_edge.h"

namespace inspan {
namespace {

using Ranking = std::vector<const Trial*>;

bool has_few_digits(double value) {
  return parse_real(fmt::format("{:.4g}", value)) == value;
}

std::optional<std::string> describe_versions(const StudyResults& results, const Ranking& ranking) {
  const Trial& best = *ranking.front();
  const CodeVersion* own = results.code_of(best);
  std::set<std::string> versions;
  std::set<std::string> files;
  std::string leaders;
  for (const Trial* trial : ranking) {
    const CodeVersion* version = results.code_of(*trial);
    if (version == nullptr || !versions.insert(trial->code.version).second) continue;
    if (own != nullptr)
      std::ranges::copy(own->differences(*version), std::inserter(files, files.end()));
    if (versions.size() > 5) continue;
    leaders += fmt::format("\nthe best under version {} is trial {}, with {}", trial->code.version,
                           trial->number, brief_number(trial->value().value_or(NAN)));
  }
  if (versions.size() < 2) return std::nullopt;
  const std::vector<std::string> names(files.begin(), files.end());
  return fmt::format("the trials ran {} versions of {}, so their results may not compare{}",
                     versions.size(), names.empty() ? "the code" : shorten(join(names, ", "), 200),
                     leaders);
}

// A sampler takes a parameter without any effect to its edges too.
bool has_effect(const Setting& setting, const Ranking& ranking) {
  std::vector<const Parameter*> parameters;
  Space space;
  for (const Setting& each : ranking.front()->settings)
    space.push_back(*parameters.emplace_back(each.parameter.get()));
  History history(space);
  // Every worker works this out as it ends, and the cost grows with the cube of the count.
  constexpr std::size_t most_trials = 64;
  const std::size_t stride = ((ranking.size() - 1) / most_trials) + 1;
  double rank = 0;
  for (std::size_t place = 0; place < ranking.size(); place += stride) {
    const Trial* trial = ranking[place];
    if (place > 0 && ranking[place - stride]->values != trial->values) ++rank;
    if (const auto point = point_in(trial->settings, Json(), parameters))
      history.add(*point, {.kind = Outcome::Kind::complete, .losses = {rank}});
  }
  const auto shares = importances(history).shares;
  const auto place = std::ranges::find(parameters, setting.parameter.get()) - parameters.begin();
  return !shares.empty() && shares[place] > 0.25 / static_cast<double>(shares.size());
}

// Where the leaders gather at an edge. One that is there alone may owe it to chance.
std::optional<std::string> describe_edge(const Setting& setting, const Ranking& ranking) {
  constexpr std::size_t fewest_results = 8;
  if (ranking.size() < fewest_results) return std::nullopt;
  std::vector<double> values;
  for (const Trial* trial : ranking) {
    const Setting* own = find_setting(trial->settings, setting.parameter->name);
    if (own != nullptr && is_same_distribution(*own->parameter, *setting.parameter))
      values.push_back(own->value);
  }
  const auto edge = find_edge(*setting.parameter, values);
  if (!edge || !has_effect(setting, ranking)) return std::nullopt;
  return fmt::format("the best {} is at the {} edge of {}; {}try {}", setting.parameter->name,
                     edge->is_upper ? "upper" : "lower", setting.parameter->describe(),
                     edge->may_be_a_limit ? "if it can go further, " : "", edge->next.describe());
}

}  // namespace

std::optional<std::string> describe_tie(std::span<const Trial> trials, const Trial& best,
                                        const std::string& metric, std::size_t fewest) {
  std::set<std::string> tied;
  bool all_tie = true;
  for (const Trial& trial : trials) {
    if (!trial.can_be_best()) continue;
    all_tie = all_tie && trial.values == best.values;
    if (trial.values == best.values) tied.insert(dump_json(to_external(trial.settings)));
  }
  if (tied.size() < fewest) return std::nullopt;
  const double value = best.value().value_or(NAN);
  const std::string result = fmt::format("{}, {}", metric, brief_number(value));
  if (all_tie) {
    return fmt::format(
        "all {} configurations that have finished have the same {}, so none is the best\n"
        "check that the parameters reach the script and that it uses them{}",
        tied.size(), result, has_few_digits(value) ? ", and that it gives enough digits" : "");
  }
  return fmt::format("{} configurations tie for the best {}, and trial {} is only the first; {}",
                     tied.size(), result, best.number,
                     has_few_digits(value) ? "more digits may tell them apart"
                                           : "what they differ in may have no effect");
}

std::vector<Caveat> caveats_of(const StudyResults& results) {
  const Ranking ranking = results.ranking();
  if (ranking.empty()) return {};
  const Trial& best = *ranking.front();
  std::vector<Caveat> caveats;
  const auto add = [&](const std::optional<std::string>& text, bool is_warning) {
    if (text && !text->empty()) caveats.push_back({is_warning, *text});
  };
  if (const std::size_t count = results.study.objectives.size(); count > 1) {
    add(fmt::format("the study has {} objectives, and trial {} is the best only by the first",
                    count, best.number),
        false);
    add(describe_versions(results, ranking), true);
    return caveats;
  }
  add(describe_tie(results.trials, best, results.study.objective().metric, 2), true);
  add(describe_versions(results, ranking), true);
  if (best.code.was_edited) {
    add(fmt::format(
            "the code was edited while trial {} ran, so it may have read a later version than {}",
            best.number, best.code.version),
        true);
  }
  add(results.reproduction(best).remark, true);
  if (best.values == ranking.back()->values) return caveats;
  const Json space = results.study.record.value("space", Json::object());
  for (const Setting& setting : best.settings) {
    // Since the trial ran, its range may have been changed.
    const Json own = to_distribution(*setting.parameter);
    if (space.is_object() && space.value(setting.parameter->name, own) == own)
      add(describe_edge(setting, ranking), false);
  }
  return caveats;
}

}  // namespace inspan

#include "tuning/study/catalog.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/terminal_text.h"
#include "tuning/search/pareto.h"
#include "tuning/study/metric_name.h"
#include "tuning/study/trial_reader.h"

namespace inspan {
namespace {

void name_objectives(StoredStudy& study, const Json& names) {
  auto& objectives = study.objectives;
  if (objectives.empty()) objectives.emplace_back();
  for (std::size_t i = 0; i < objectives.size(); ++i) {
    const bool is_named = names.is_array() && i < names.size() && names[i].is_string();
    const std::string unnamed = objectives.size() == 1 ? "value" : fmt::format("value_{}", i);
    objectives[i].metric = is_named ? names[i].get<std::string>() : unnamed;
  }
}

// Keeps every so many points, and the last. `count` is of those before this one.
void add_to_outline(std::vector<CurvePoint>& outline, std::size_t count, CurvePoint point) {
  constexpr std::size_t most = 512;
  const auto stride_at = [](std::size_t place) { return std::bit_ceil((place / most) + 1); };
  if (count > 0 && (count - 1) % stride_at(count - 1) != 0) outline.pop_back();
  if (count > 0 && stride_at(count) > stride_at(count - 1)) {
    for (std::size_t i = 0; i < most / 2; ++i) outline[i] = outline[2 * i];
    outline.resize(most / 2);
  }
  outline.push_back(point);
}

bool has_constraints(Database& database, const StoredStudy& study) {
  return !database
              .query(R"(SELECT 1 FROM trials t
                        JOIN trial_system_attributes a ON a.trial_id = t.trial_id
                        WHERE study_id = ? AND "key" LIKE 'constraints%' LIMIT 1)",
                     {study.id})
              .empty();
}

}  // namespace

bool StoredStudy::answers_to(const std::string& wanted) const {
  return name == wanted || record.value("family", Json()) == wanted ||
         std::ranges::count(record.value("aliases", Json()), Json(wanted)) > 0;
}

std::optional<std::string> StoredStudy::repeats() const {
  const Json other = record.value("repeats", Json());
  return other.is_string() ? std::optional(other.get<std::string>()) : std::nullopt;
}

std::vector<std::string> StoredStudy::constraints() const {
  std::vector<std::string> texts;
  for (const Json& text : record.value("constraints", Json())) {
    if (text.is_string()) texts.push_back(printable(text.get<std::string>()));
  }
  return texts;
}

Path StoredStudy::folder(const Location& location) const {
  const Json path = record.value("folder", Json());
  return path.is_string() ? location.home() / path.get<std::string>() : Path();
}

std::vector<StoredStudy> all_studies(Database& database) {
  std::map<std::int64_t, std::vector<Objective>> objectives;
  for (const auto& row :
       database.query("SELECT study_id, direction FROM study_directions ORDER BY objective")) {
    objectives[row.integer(0)].push_back(
        {.direction = row.text(1) == "MAXIMIZE" ? Direction::maximize : Direction::minimize});
  }
  std::vector<StoredStudy> studies;
  for (const auto& row : database.query(
           R"(SELECT s.study_id, study_name, a.value_json, b.value_json FROM studies s
              LEFT JOIN study_system_attributes a
                ON a.study_id = s.study_id AND a."key" = 'inspan:study'
              LEFT JOIN study_system_attributes b
                ON b.study_id = s.study_id AND b."key" = 'study:metric_names'
              ORDER BY s.study_id DESC)")) {
    const Json record = parse_json(row.text(2));
    studies.push_back({.id = row.integer(0),
                       .name = row.text(1),
                       .record = record.is_object() ? record : Json::object(),
                       .objectives = objectives[row.integer(0)]});
    name_objectives(studies.back(), parse_json(row.text(3)));
  }
  return studies;
}

StudyOverview overview_of(Database& database, const StoredStudy& study) {
  const bool minimizes = study.objective().direction == Direction::minimize;
  StudyOverview overview;
  for (const auto& row : database.query(
           R"(SELECT state, COUNT(*), MAX(datetime_start), MIN(value), MAX(value)
              FROM trials t LEFT JOIN trial_values v ON v.trial_id = t.trial_id AND objective = 0
              WHERE study_id = ? GROUP BY state)",
           {study.id})) {
    const TrialState state = parse_trial_state(row.text(0));
    overview.counts[state] += row.integer(1);
    overview.last_start = std::max(overview.last_start, parse_utc(row.text(2)));
    const double best = row.real(minimizes ? 3 : 4);
    if (state == TrialState::complete && !std::isnan(best)) overview.best = best;
  }
  if (!study.objective().ranks_trials() || has_constraints(database, study)) {
    const StudyResults results = read_results(database, study, CurveDetail::none);
    overview.best = results.best() != nullptr ? results.best()->value() : std::nullopt;
  }
  return overview;
}

std::vector<const Trial*> StudyResults::ranking() const {
  std::vector<const Trial*> complete;
  for (const auto& trial : trials) {
    if (trial.can_be_best() && study.objective().ranks_trials()) complete.push_back(&trial);
  }
  const auto comes_first = [&](const Trial* a, const Trial* b) {
    const auto [ours, theirs] = std::ranges::mismatch(a->values, b->values);
    const auto objective = static_cast<std::size_t>(ours - a->values.begin());
    if (ours == a->values.end() || theirs == b->values.end() ||
        objective >= study.objectives.size())
      return false;
    const Direction direction = study.objectives[objective].direction;
    return as_loss(*ours, direction) < as_loss(*theirs, direction);
  };
  std::ranges::stable_sort(complete, comes_first);
  return complete;
}

std::vector<const Trial*> StudyResults::pareto_set() const {
  const auto complete = ranking();
  std::vector<std::vector<double>> losses;
  for (const Trial* trial : complete)
    losses.push_back(outcome_of(*trial, study.objectives, {}).losses);
  std::vector<const Trial*> front;
  for (const std::size_t place :
       inspan::pareto_set(std::vector<Losses>(losses.begin(), losses.end())))
    front.push_back(complete[place]);
  return front;
}

const Trial* StudyResults::best() const {
  const auto complete = ranking();
  return complete.empty() ? nullptr : complete.front();
}

std::vector<std::string> StudyResults::parameter_names() const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const auto& trial : trials) {
    for (const auto& setting : trial.settings) {
      if (seen.insert(setting.parameter->name).second) names.push_back(setting.parameter->name);
    }
  }
  return names;
}

const CodeVersion* StudyResults::code_of(const Trial& trial) const {
  const auto found = code.find(trial.code.version);
  return found != code.end() ? &found->second : nullptr;
}

Reproduction StudyResults::reproduction(const Trial& trial) const {
  return reproduction_of(trial, code_of(trial), study.folder(location));
}

Outcome outcome_of(const Trial& trial, std::span<const Objective> objectives, Trace trace) {
  using enum Outcome::Kind;
  Outcome outcome{.excesses = trial.excesses(),
                  .trace = std::move(trace),
                  .sides = trial.progress.sides,
                  .cost = trial.progress.cost(),
                  .is_guess = !trial.fixed.empty()};
  if (trial.progress.stints.empty())
    outcome.cost = {.reports = outcome.trace.reports(), .seconds = trial.device_seconds()};
  if (trial.value() || objectives.size() > 1) outcome.losses.assign(objectives.size(), NAN);
  for (std::size_t i = 0; i < std::min(trial.values.size(), outcome.losses.size()); ++i)
    outcome.losses[i] = as_loss(trial.values[i], objectives[i].direction);
  if (trial.is_finished()) outcome.kind = trial.left_out ? ignored : failed;
  if (trial.state == TrialState::pruned) outcome.kind = trial.is_paused ? paused : pruned;
  if (trial.is_complete()) outcome.kind = complete;
  if (outcome.kind != complete) outcome.take_last_sides();
  return outcome;
}

void add_to_trace(Trace& trace, const TrialProgress& progress, CurvePoint point,
                  Direction direction) {
  const auto gap = progress.gaps.find(point.step);
  const std::size_t lost = gap != progress.gaps.end() ? gap->second : 0;
  for (std::size_t i = 0; i <= std::min(lost, longest_gap); ++i)
    trace.add(as_loss(point.value, direction));
}

std::optional<double> metric_of(const Trial& trial, std::span<const Objective> objectives,
                                std::string_view name) {
  MetricValues all = trial.metrics();
  for (std::size_t i = 0; i < std::min(trial.values.size(), objectives.size()); ++i)
    all.emplace(all.begin(), objectives[i].metric, trial.values[i]);
  return value_named(all, name);
}

std::map<std::string, CodeVersion> read_code_versions(Database& database, std::int64_t study) {
  std::map<std::string, CodeVersion> versions;
  for (
      const auto& row : database.query(
          R"(SELECT "key", value_json FROM study_system_attributes WHERE study_id = ? AND "key" LIKE ?)",
          {study, std::string(code_version_key) + "%"})) {
    versions[row.text(0).substr(code_version_key.size())] =
        CodeVersion::from_json(parse_json(row.text(1)));
  }
  return versions;
}

StudyResults read_results(Database& database, StoredStudy study, CurveDetail detail) {
  TrialReader reader(database, study.id);
  const Ids ids = reader.ids_after(0);
  StudyResults results{.location = database.location(), .study = std::move(study)};
  results.trials = reader.load(ids);
  results.code = read_code_versions(database, results.study.id);
  if (detail == CurveDetail::none) return results;
  results.traces.assign(ids.size(), Trace(results.study.record.value("result", Json()) == "best"));
  std::vector<std::size_t> counts(ids.size());
  reader.read_curves(ids, [&](std::int64_t id, CurvePoint point) {
    const std::size_t place = std::ranges::lower_bound(ids, id) - ids.begin();
    auto& curve = results.trials[place].curve;
    Trace& trace = results.traces[place];
    add_to_outline(curve, detail == CurveDetail::whole ? 0 : counts[place]++, point);
    add_to_trace(trace, results.trials[place].progress, point, results.study.objective().direction);
  });
  return results;
}

}  // namespace inspan

#include "tuning/study/trial_reader.h"

#include <algorithm>
#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/study/trial_store.h"

namespace inspan {
namespace {

// Optuna keeps a value that is not finite as NULL, beside a word for its type.
double from_typed(double value, const std::string& type) {
  if (type == "INF_POS") return INFINITY;
  return type == "INF_NEG" ? -INFINITY : value;
}

Trial trial_from(const SqlRow& row) {
  Trial trial{.id = row.integer(0),
              .number = row.integer(1),
              .state = parse_trial_state(row.text(2)),
              .started = parse_utc(row.text(3))};
  const auto ended = parse_utc(row.text(4));
  if (trial.started && ended)
    trial.duration = Seconds(to_unix_seconds(*ended) - to_unix_seconds(*trial.started));
  return trial;
}

void set_system_attribute(Trial& trial, const std::string& key, const Json& value) {
  const std::string text = value.is_string() ? printable(value.get<std::string>()) : "";
  if (key == "inspan:failure") trial.failure = text;
  if (key == "inspan:worker") trial.worker = text;
  if (key == "inspan:host") trial.host = text;
  if (key == "inspan:devices") trial.devices = text;
  if (key == "inspan:reproduce") trial.reproduce = text;
  if (key == "inspan:left_out") trial.left_out = value == true;
  if (key == "inspan:rerun_of" && value.is_number_integer()) trial.rerun_of = value;
  if (key == "inspan:paused") trial.is_paused = value == true && trial.state == TrialState::pruned;
  if (key == "inspan:progress") trial.progress = TrialProgress::from_json(value);
  if (key == "inspan:repeats" && value.is_array() && value.size() == 2 &&
      std::ranges::all_of(value, &Json::is_number_unsigned)) {
    trial.repeats.emplace(value[0], value[1]);
  }
  if (key == "inspan:code") trial.code.version = text;
  if (key == "inspan:code_edited") trial.code.was_edited = value == true;
  if (key == "inspan:snapshot") trial.code.snapshot = text;
  if (key == "inspan:proposal" && value.is_object()) trial.proposal = value;
  if (key == "fixed_params" && value.is_object()) trial.fixed = value;
  if (key != "fixed_params" && !key.starts_with("inspan:")) trial.system_attributes[key] = value;
}

}  // namespace

TrialReader::TrialReader(Database& database, std::int64_t study, Space space)
    : database_(database), study_(study) {
  for (auto& parameter : space)
    declared_.push_back(std::make_shared<Parameter>(std::move(parameter)));
}

Ids TrialReader::ids_after(std::int64_t id) {
  Ids ids;
  for (const auto& row : database_.query(
           "SELECT trial_id FROM trials WHERE study_id = ? AND trial_id > ? ORDER BY trial_id",
           {study_, id})) {
    ids.push_back(row.integer(0));
  }
  return ids;
}

std::vector<Trial> TrialReader::load(const Ids& ids) {
  std::vector<Trial> trials;
  if (ids.empty()) return trials;
  for (
      const auto& row : database_.query(
          R"(SELECT trial_id, number, state, datetime_start, datetime_complete, study_id FROM trials
              WHERE trial_id IN ? ORDER BY trial_id)",
          {ids})) {
    if (row.integer(5) == study_) trials.push_back(trial_from(row));
  }
  if (trials.size() != ids.size())
    throw Error("the study was deleted from {}", database_.location().name());
  const auto trial_of = [&](const SqlRow& row) -> Trial& {
    return *std::ranges::lower_bound(trials, row.integer(0), {}, &Trial::id);
  };

  for (const auto& row : database_.query(
           R"(SELECT trial_id, param_name, param_value, distribution_json FROM trial_params
              WHERE trial_id IN ? ORDER BY param_id)",
           {ids})) {
    const auto parameter = parameter_for(row.text(1), row.text(3));
    // Optuna lets a queued number lie outside its range.
    const auto value = parameter->admit(row.real(2));
    const bool is_usable = value || (parameter->choices.empty() && std::abs(row.real(2)) < 1e18);
    if (is_usable) trial_of(row).settings.push_back({parameter, value.value_or(row.real(2))});
  }
  for (const auto& row : database_.query(
           R"(SELECT trial_id, objective, value, value_type FROM trial_values
              WHERE trial_id IN ? ORDER BY objective)",
           {ids})) {
    trial_of(row).values.push_back(from_typed(row.real(2), row.text(3)));
  }
  for (const auto& row : database_.query(
           R"(SELECT trial_id, "key", value_json FROM trial_system_attributes WHERE trial_id IN ?)",
           {ids})) {
    const bool is_constraint = row.text(1).starts_with("constraints");
    // Python writes a word for infinity that JSON does not have.
    const std::string text =
        is_constraint ? replace_all(row.text(2), "Infinity", "1e308") : row.text(2);
    set_system_attribute(trial_of(row), row.text(1), parse_json(text));
  }
  for (const auto& row : database_.query(
           R"(SELECT trial_id, "key", value_json FROM trial_user_attributes
              WHERE trial_id IN ? ORDER BY trial_user_attribute_id)",
           {ids})) {
    trial_of(row).attributes[row.text(1)] = parse_json(row.text(2));
  }
  for (auto& trial : trials) {
    trial.point = point_of(trial.settings);
    if (!trial.duration || trial.progress.stints.size() < 2) continue;
    Seconds sum{};
    for (const Stint& stint : trial.progress.stints) sum += stint.duration;
    trial.duration = sum;
  }
  return trials;
}

void TrialReader::read_curves(Ids ids, const std::function<void(std::int64_t, CurvePoint)>& take) {
  constexpr std::int64_t page = 20000;
  for (std::int64_t last_step = INT64_MIN; !ids.empty();) {
    const auto rows = database_.query(
        R"(SELECT trial_id, step, intermediate_value, intermediate_value_type
           FROM trial_intermediate_values
           WHERE trial_id IN ? AND (trial_id > ? OR step > CAST(? AS BIGINT))
           ORDER BY trial_id, step LIMIT ?)",
        {ids, ids.front(), last_step, page});
    for (const auto& row : rows)
      take(row.integer(0), {row.integer(1), from_typed(row.real(2), row.text(3))});
    if (std::ssize(rows) < page) return;
    ids.erase(ids.begin(), std::ranges::lower_bound(ids, rows.back().integer(0)));
    last_step = rows.back().integer(1);
  }
}

Ids TrialReader::no_longer_waiting(const Ids& ids) {
  if (ids.empty()) return {};
  Ids left = ids;
  for (const auto& row : database_.query(
           "SELECT trial_id FROM trials WHERE trial_id IN ? AND state = 'WAITING'", {ids})) {
    std::erase(left, row.integer(0));
  }
  return left;
}

std::optional<Ids> TrialReader::reopened() {
  const auto [count, latest] = ReopenedTrials::read(database_, study_);
  const std::size_t news = count - std::exchange(reopened_seen_, count);
  if (news > latest.size()) return std::nullopt;
  return Ids(latest.end() - static_cast<std::ptrdiff_t>(news), latest.end());
}

std::shared_ptr<const Parameter> TrialReader::parameter_for(const std::string& name,
                                                            const std::string& distribution) {
  auto& known = known_[{name, distribution}];
  if (known) return known;
  const Parameter stored =
      from_distribution(name, parse_json(distribution)).value_or(Parameter{.name = name});
  const auto declared = std::ranges::find_if(declared_, [&](const auto& parameter) {
    return parameter->name == name && is_same_distribution(*parameter, stored);
  });
  return known = declared != declared_.end() ? *declared : std::make_shared<Parameter>(stored);
}

std::optional<Point> TrialReader::point_of(const Settings& settings) const {
  if (declared_.empty()) return Point();
  if (settings.size() != declared_.size()) return std::nullopt;
  Point point;
  for (const auto& parameter : declared_) {
    const auto value = value_in(settings, Json(), *parameter);
    if (!value) return std::nullopt;
    point.push_back(*value);
  }
  return point;
}

}  // namespace inspan

#include "study/trial_store.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "study/distribution.h"

namespace inspan {
namespace {

// Optuna keeps a value that is not finite as NULL, beside a word for its type.
SqlValue finite_or_null(double value) {
  return std::isfinite(value) ? SqlValue(value) : SqlValue(nullptr);
}

const char* type_of(double value) {
  if (std::isfinite(value)) return "FINITE";
  if (std::isnan(value)) return "NAN";
  return value > 0 ? "INF_POS" : "INF_NEG";
}

std::optional<double> from_typed(double value, const std::string& type) {
  if (type == "INF_POS") return INFINITY;
  if (type == "INF_NEG") return -INFINITY;
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

TrialState parse_state(const std::string& word) {
  using enum TrialState;
  for (const TrialState state : {running, complete, pruned, waiting}) {
    if (to_string(state) == word) return state;
  }
  return fail;
}

std::string text_of(const Json& value) {
  return value.is_string() ? printable(value.get<std::string>()) : "";
}

// JSON has no NaN or infinity, so those are strings.
Json metric_to_json(double value) {
  return std::isfinite(value) ? Json(value) : Json(brief_number(value));
}

std::optional<double> metric_from_json(const Json& value) {
  if (value.is_number()) return value.get<double>();
  return is_one_of(text_of(value), "nan inf -inf") ? parse_real(text_of(value)) : std::nullopt;
}

}  // namespace

TrialStore::TrialStore(Database& database, std::int64_t study, Space space)
    : database_(database), study_(study), space_(std::move(space)) {
  for (const auto& parameter : space_) {
    distributions_.push_back(dump_json(to_distribution(parameter)));
  }
}

std::vector<std::int64_t> TrialStore::ids_after(std::int64_t id) {
  std::vector<std::int64_t> ids;
  for (const auto& row : database_.query(
           "SELECT trial_id FROM trials WHERE study_id = ? AND trial_id > ? ORDER BY trial_id",
           {study_, id})) {
    ids.push_back(row.integer(0));
  }
  return ids;
}

Trial TrialStore::load(std::int64_t id) {
  const auto rows = database_.query(
      R"(SELECT number, state, value, value_type,
                (julianday(datetime_complete) - julianday(datetime_start)) * 86400
         FROM trials t LEFT JOIN trial_values v ON v.trial_id = t.trial_id AND objective = 0
         WHERE t.trial_id = ? AND study_id = ?)",
      {id, study_});
  if (rows.empty()) throw Error("the study was deleted from {}", database_.path().string());
  const SqlRow& row = rows.front();
  Trial trial{.id = id,
              .number = row.integer(0),
              .state = parse_state(row.text(1)),
              .point = load_point(id),
              .value = from_typed(row.real(2), row.text(3)),
              .failure = text_of(attribute(id, "inspan:failure")),
              .left_out = attribute(id, "inspan:left_out") == true,
              .worker = text_of(attribute(id, "inspan:worker")),
              .devices = text_of(attribute(id, "inspan:devices")),
              .reproduce = text_of(attribute(id, "inspan:reproduce"))};
  if (!std::isnan(row.real(4))) trial.duration = Seconds(row.real(4));
  for (const auto& metric : database_.query(
           R"(SELECT "key", value_json FROM trial_user_attributes WHERE trial_id = ?
              ORDER BY trial_user_attribute_id)",
           {id})) {
    if (const auto value = metric_from_json(parse_json(metric.text(1)))) {
      trial.metrics.emplace_back(printable(metric.text(0)), *value);
    }
  }
  return trial;
}

std::optional<Point> TrialStore::load_point(std::int64_t id) {
  const auto rows = database_.query(
      "SELECT param_name, param_value, distribution_json FROM trial_params WHERE trial_id = ?",
      {id});
  if (rows.size() != space_.size()) return std::nullopt;
  Point point(space_.size());
  for (const auto& row : rows) {
    const std::size_t i = std::ranges::find(space_, row.text(0), &Parameter::name) - space_.begin();
    if (i == space_.size() || !matches(i, row.text(2))) return std::nullopt;
    const auto value = space_[i].admit(row.real(1));
    if (!value) return std::nullopt;
    point[i] = *value;
  }
  return point;
}

bool TrialStore::matches(std::size_t parameter, const std::string& distribution) const {
  if (distribution == distributions_[parameter]) return true;
  const auto stored = from_distribution("", parse_json(distribution));
  return stored && is_same_distribution(*stored, space_[parameter]);
}

std::optional<Point> TrialStore::with_fixed_values(std::int64_t id, Point fallback) {
  const Json fixed = attribute(id, "fixed_params");
  for (std::size_t i = 0; i < space_.size(); ++i) {
    if (!fixed.contains(space_[i].name)) continue;
    const auto value = from_external(space_[i], fixed[space_[i].name]);
    if (!value) return std::nullopt;
    fallback[i] = *value;
  }
  return fallback;
}

std::int64_t TrialStore::add(std::int64_t number) {
  database_.query("INSERT INTO trials (number, study_id, state) VALUES (?, ?, 'WAITING')",
                  {number, study_});
  return database_.last_inserted_id();
}

void TrialStore::start(std::int64_t id, const TrialStart& start) {
  database_.query("UPDATE trials SET state = 'RUNNING', datetime_start = ? WHERE trial_id = ?",
                  {format_utc(WallClock::now()), id});
  database_.query("DELETE FROM trial_params WHERE trial_id = ?", {id});
  for (std::size_t i = 0; i < space_.size(); ++i) {
    database_.query(
        R"(INSERT INTO trial_params (trial_id, param_name, param_value, distribution_json)
           VALUES (?, ?, ?, ?))",
        {id, space_[i].name, start.point[i], distributions_[i]});
  }
  set_attribute(id, "inspan:worker", start.worker);
  set_attribute(id, "inspan:devices", start.devices);
  set_attribute(id, "inspan:reproduce", start.reproduce);
}

void TrialStore::requeue(std::int64_t id) {
  database_.query("UPDATE trials SET state = 'WAITING', datetime_start = NULL WHERE trial_id = ?",
                  {id});
  database_.query("DELETE FROM trial_intermediate_values WHERE trial_id = ?", {id});
  // Optuna may be the one to pick it up, and then it is nobody's to declare dead.
  database_.query(
      R"(DELETE FROM trial_system_attributes WHERE trial_id = ? AND "key" LIKE 'inspan:%')", {id});
}

void TrialStore::leave_out(std::int64_t id) {
  set_attribute(id, "inspan:left_out", true);
}

bool TrialStore::is_run_by(std::int64_t id, const std::string& worker) {
  return attribute(id, "inspan:worker") == worker &&
         !database_.query("SELECT 1 FROM trials WHERE trial_id = ? AND state = 'RUNNING'", {id})
              .empty();
}

void TrialStore::report(std::int64_t id, std::span<const CurvePoint> curve) {
  for (const auto& [step, value] : curve) {
    database_.query(
        R"(INSERT INTO trial_intermediate_values
             (trial_id, step, intermediate_value, intermediate_value_type) VALUES (?, ?, ?, ?)
           ON CONFLICT (trial_id, step) DO UPDATE SET
             intermediate_value = excluded.intermediate_value,
             intermediate_value_type = excluded.intermediate_value_type)",
        {id, step, finite_or_null(value), type_of(value)});
  }
}

void TrialStore::finish(std::int64_t id, const TrialEnd& end) {
  database_.query("UPDATE trials SET state = ?, datetime_complete = ? WHERE trial_id = ?",
                  {end.value ? "COMPLETE" : "FAIL", format_utc(WallClock::now()), id});
  if (end.value) {
    database_.query(
        "INSERT INTO trial_values (trial_id, objective, value, value_type) VALUES (?, 0, ?, ?)",
        {id, finite_or_null(*end.value), type_of(*end.value)});
  } else {
    set_attribute(id, "inspan:failure", end.failure);
  }
  for (const auto& [name, value] : end.metrics) {
    database_.query(
        R"(INSERT INTO trial_user_attributes (trial_id, "key", value_json) VALUES (?, ?, ?)
           ON CONFLICT (trial_id, "key") DO UPDATE SET value_json = excluded.value_json)",
        {id, name, dump_json(metric_to_json(value))});
  }
}

Json TrialStore::attribute(std::int64_t id, const char* key) {
  const auto rows = database_.query(
      R"(SELECT value_json FROM trial_system_attributes WHERE trial_id = ? AND "key" = ?)",
      {id, key});
  return rows.empty() ? Json() : parse_json(rows.front().text(0));
}

void TrialStore::set_attribute(std::int64_t id, const char* key, const Json& value) {
  database_.query(
      R"(INSERT INTO trial_system_attributes (trial_id, "key", value_json) VALUES (?, ?, ?)
         ON CONFLICT (trial_id, "key") DO UPDATE SET value_json = excluded.value_json)",
      {id, key, dump_json(value)});
}

}  // namespace inspan

#include "tuning/study/trial_store.h"

#include <cmath>

#include "tuning/search/distribution.h"
#include "tuning/study/study.h"

namespace inspan {
namespace {

constexpr const char* reopened_key = "inspan:reopened";

// Optuna keeps a value that is not finite as NULL, beside a word for its type.
SqlValue finite_or_null(double value) {
  return std::isfinite(value) ? SqlValue(value) : SqlValue(nullptr);
}

const char* type_of(double value) {
  if (std::isfinite(value)) return "FINITE";
  if (std::isnan(value)) return "NAN";
  return value > 0 ? "INF_POS" : "INF_NEG";
}

}  // namespace

std::int64_t TrialStore::add(std::int64_t number) {
  return database_
      .query(
          "INSERT INTO trials (number, study_id, state) VALUES (?, ?, 'WAITING') RETURNING "
          "trial_id",
          {number, study_})
      .front()
      .integer(0);
}

void TrialStore::fix(std::int64_t id, const Json& values) {
  set_attribute(id, "fixed_params", values);
}

void TrialStore::start(std::int64_t id, const TrialStart& start) {
  database_.query(
      R"(UPDATE trials SET state = 'RUNNING', datetime_start = ?, datetime_complete = NULL
         WHERE trial_id = ?)",
      {format_utc(start.time), id});
  set_attribute(id, "inspan:worker", start.worker);
  set_attribute(id, "inspan:host", start.host);
  set_attribute(id, "inspan:devices", start.devices);
  if (!start.proposal.empty()) set_attribute(id, "inspan:proposal", start.proposal);
  if (!start.code.version.empty()) set_attribute(id, "inspan:code", start.code.version);
  if (!start.code.snapshot.empty()) set_attribute(id, "inspan:snapshot", start.code.snapshot);
}

void TrialStore::describe(std::int64_t id, std::span<const Setting> settings,
                          const std::string& reproduce) {
  set_parameters(id, settings);
  set_attribute(id, "inspan:reproduce", reproduce);
}

void TrialStore::set_parameters(std::int64_t id, std::span<const Setting> settings) {
  database_.query("DELETE FROM trial_params WHERE trial_id = ?", {id});
  for (const auto& [parameter, value] : settings) {
    database_.query(
        R"(INSERT INTO trial_params (trial_id, param_name, param_value, distribution_json)
           VALUES (?, ?, ?, ?))",
        {id, parameter->name, value, dump_json(to_distribution(*parameter))});
  }
}

void TrialStore::requeue(std::int64_t id, bool is_resumable) {
  database_.query("UPDATE trials SET state = 'WAITING', datetime_start = NULL WHERE trial_id = ?",
                  {id});
  if (!is_resumable) forget_curve(id);
  // Optuna may be the one to pick it up, and then it is nobody's to declare dead.
  database_.query(
      R"(DELETE FROM trial_system_attributes
         WHERE trial_id = ? AND "key" LIKE 'inspan:%'
           AND "key" NOT IN
             ('inspan:proposal', 'inspan:rerun_of', 'inspan:progress', 'inspan:repeats'))",
      {id});
}

ReopenedTrials ReopenedTrials::read(Database& database, std::int64_t study) try {
  const Json json = read_study_attribute(database, study, reopened_key);
  return json.is_null() ? ReopenedTrials() : ReopenedTrials{json.at("count"), json.at("latest")};
} catch (const Json::exception&) {
  return {};
}

void TrialStore::note_reopened(std::int64_t id) {
  constexpr std::size_t most_kept = 64;
  auto [count, latest] = ReopenedTrials::read(database_, study_);
  if (latest.size() >= most_kept) latest.erase(latest.begin());
  latest.push_back(id);
  Study study{.id = study_};
  set_study_attribute(database_, study, reopened_key, {{"count", count + 1}, {"latest", latest}});
}

void TrialStore::hand_over(std::int64_t id, const std::string& worker) {
  if (worker.empty()) {
    set_attribute(id, "inspan:paused", false);
  } else {
    set_attribute(id, "inspan:worker", worker);
  }
  note_reopened(id);
}

void TrialStore::reopen(std::int64_t id) {
  database_.query("DELETE FROM trial_values WHERE trial_id = ?", {id});
  hand_over(id, "");
}

void TrialStore::note_progress(std::int64_t id, const TrialProgress& progress) {
  if (!progress.stints.empty()) set_attribute(id, "inspan:progress", progress.to_json());
}

void TrialStore::mark_as_repeat(std::int64_t id, std::int64_t number, std::size_t time) {
  set_attribute(id, "inspan:repeats", {number, time});
}

void TrialStore::set_excesses(std::int64_t id, const Json& excesses) {
  set_attribute(id, "constraints", excesses);
}

void TrialStore::leave_out(std::int64_t id) {
  set_attribute(id, "inspan:left_out", true);
}

void TrialStore::rerun(const Trial& failed, std::int64_t number) {
  leave_out(failed.id);
  const std::int64_t id = add(number);
  set_attribute(id, "inspan:rerun_of", failed.number);
  set_parameters(id, failed.settings);
  if (failed.repeats) mark_as_repeat(id, failed.repeats->first, failed.repeats->second);
  if (!failed.fixed.empty()) fix(id, failed.fixed);
  if (!failed.proposal.empty()) set_attribute(id, "inspan:proposal", failed.proposal);
}

void TrialStore::restore(const Trial& trial) {
  const std::int64_t id = trial.id;
  database_.query(
      R"(INSERT INTO trials (trial_id, number, study_id, state) VALUES (?, ?, ?, 'WAITING')
         ON CONFLICT (trial_id) DO NOTHING)",
      {id, trial.number, study_});
  describe(id, trial.settings, trial.reproduce);
  if (!trial.fixed.empty()) fix(id, trial.fixed);
  if (trial.rerun_of) set_attribute(id, "inspan:rerun_of", *trial.rerun_of);
  if (trial.repeats) mark_as_repeat(id, trial.repeats->first, trial.repeats->second);
  note_progress(id, trial.progress);
  if (trial.state == TrialState::waiting) return;
  database_.query("DELETE FROM trial_values WHERE trial_id = ?", {id});
  const WallTime started = trial.started.value_or(WallClock::now());
  start(id, {trial.proposal, trial.worker, trial.host, trial.devices, trial.code, started});
  if (!trial.is_finished()) return;
  const auto taken = std::chrono::round<std::chrono::microseconds>(trial.duration.value_or(0s));
  finish(id, {trial.state, trial.values, trial.failure, trial.attributes, trial.code.was_edited,
              started + taken, trial.system_attributes, trial.is_paused});
}

bool TrialStore::is_waiting(std::int64_t id) {
  return !database_.query("SELECT 1 FROM trials WHERE trial_id = ? AND state = 'WAITING'", {id})
              .empty();
}

std::optional<TrialState> TrialStore::state_under(std::int64_t id, const std::string& worker) {
  const auto rows = database_.query(
      R"(SELECT state FROM trials t JOIN trial_system_attributes a ON a.trial_id = t.trial_id
         WHERE t.trial_id = ? AND "key" = 'inspan:worker' AND value_json = ?)",
      {id, dump_json(worker)});
  return rows.empty() ? std::nullopt : std::optional(parse_trial_state(rows.front().text(0)));
}

void TrialStore::forget_curve(std::int64_t id) {
  database_.query("DELETE FROM trial_intermediate_values WHERE trial_id = ?", {id});
}

void TrialStore::report(std::int64_t id, std::span<const CurvePoint> curve) {
  for (const auto& [step, value] : curve) {
    // Optuna's column has 32 bits there.
    if (step > INT32_MAX && database_.location().is_server()) continue;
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
                  {std::string(to_string(end.state)), format_utc(end.time), id});
  for (std::int64_t objective = 0; const double value : end.values) {
    database_.query(
        "INSERT INTO trial_values (trial_id, objective, value, value_type) VALUES (?, ?, ?, ?)",
        {id, objective++, finite_or_null(value), type_of(value)});
  }
  if (!end.failure.empty()) set_attribute(id, "inspan:failure", end.failure);
  if (end.is_pause) set_attribute(id, "inspan:paused", true);
  if (end.code_was_edited) set_attribute(id, "inspan:code_edited", true);
  for (const auto& [key, value] : end.system_attributes.items())
    set_attribute(id, key.c_str(), value);
  for (const auto& [name, value] : end.attributes.items()) {
    database_.query(
        R"(INSERT INTO trial_user_attributes (trial_id, "key", value_json) VALUES (?, ?, ?)
           ON CONFLICT (trial_id, "key") DO UPDATE SET value_json = excluded.value_json)",
        {id, name, dump_json(value)});
  }
}

void TrialStore::set_attribute(std::int64_t id, const char* key, const Json& value) {
  database_.query(
      R"(INSERT INTO trial_system_attributes (trial_id, "key", value_json) VALUES (?, ?, ?)
         ON CONFLICT (trial_id, "key") DO UPDATE SET value_json = excluded.value_json)",
      {id, key, dump_json(value)});
}

}  // namespace inspan

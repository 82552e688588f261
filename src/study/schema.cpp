#include "study/schema.h"

#include <algorithm>

namespace inspan {
namespace {

constexpr std::string_view revision = "v3.2.0.a";

// The layout that Optuna has read and written since its release 3.2.
constexpr const char* optuna_tables = R"sql(
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
CREATE TABLE version_info (
  version_info_id INTEGER NOT NULL PRIMARY KEY CHECK (version_info_id = 1),
  schema_version INTEGER, library_version VARCHAR(256));
INSERT INTO version_info VALUES (1, 12, '4.8.0');

CREATE TABLE studies (study_id INTEGER NOT NULL PRIMARY KEY, study_name VARCHAR(512) NOT NULL);
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE TABLE study_directions (
  study_direction_id INTEGER NOT NULL PRIMARY KEY, direction VARCHAR(8) NOT NULL,
  study_id INTEGER NOT NULL REFERENCES studies (study_id), objective INTEGER NOT NULL,
  UNIQUE (study_id, objective));

CREATE TABLE trials (
  trial_id INTEGER NOT NULL PRIMARY KEY, number INTEGER,
  study_id INTEGER REFERENCES studies (study_id), state VARCHAR(8) NOT NULL,
  datetime_start DATETIME, datetime_complete DATETIME);
CREATE INDEX ix_trials_study_id ON trials (study_id);
CREATE TABLE trial_params (
  param_id INTEGER NOT NULL PRIMARY KEY, trial_id INTEGER REFERENCES trials (trial_id),
  param_name VARCHAR(512), param_value FLOAT, distribution_json TEXT,
  UNIQUE (trial_id, param_name));
CREATE TABLE trial_values (
  trial_value_id INTEGER NOT NULL PRIMARY KEY,
  trial_id INTEGER NOT NULL REFERENCES trials (trial_id), objective INTEGER NOT NULL,
  value FLOAT, value_type VARCHAR(7) NOT NULL,
  UNIQUE (trial_id, objective));
CREATE TABLE trial_intermediate_values (
  trial_intermediate_value_id INTEGER NOT NULL PRIMARY KEY,
  trial_id INTEGER NOT NULL REFERENCES trials (trial_id), step INTEGER NOT NULL,
  intermediate_value FLOAT, intermediate_value_type VARCHAR(7) NOT NULL,
  UNIQUE (trial_id, step));
CREATE TABLE trial_heartbeats (
  trial_heartbeat_id INTEGER NOT NULL PRIMARY KEY,
  trial_id INTEGER NOT NULL UNIQUE REFERENCES trials (trial_id), heartbeat DATETIME NOT NULL);
)sql";

constexpr std::string_view attribute_table = R"sql(
CREATE TABLE {0}_{2}_attributes (
  {0}_{2}_attribute_id INTEGER NOT NULL PRIMARY KEY, {0}_id INTEGER REFERENCES {1} ({0}_id),
  "key" VARCHAR(512), value_json TEXT,
  UNIQUE ({0}_id, "key"));
)sql";

constexpr const char* inspan_tables = R"sql(
CREATE TABLE IF NOT EXISTS inspan_workers (
  worker_id VARCHAR(64) NOT NULL PRIMARY KEY, study_id INTEGER NOT NULL,
  host VARCHAR(256) NOT NULL, boot_id VARCHAR(64) NOT NULL, heartbeat FLOAT NOT NULL);
)sql";

void create_optuna_tables(Database& database) {
  database.execute_script(optuna_tables);
  for (const char* kind : {"user", "system"}) {
    database.execute_script(fmt::format(attribute_table, "study", "studies", kind).c_str());
    database.execute_script(fmt::format(attribute_table, "trial", "trials", kind).c_str());
  }
  database.query("INSERT INTO alembic_version VALUES (?)", {std::string(revision)});
}

void check_revision(Database& database) {
  const auto rows = database.query("SELECT version_num FROM alembic_version");
  const std::string found = rows.empty() ? "none" : rows.front().text(0);
  if (found == revision) return;
  throw Error(
      "{0} has Optuna's schema {1}, but Inspan uses {2}\n"
      "if it is older, run: optuna storage upgrade --storage sqlite:///{0}",
      database.path().string(), found, revision);
}

}  // namespace

void ensure_schema(Database& database) {
  const auto tables = database.query("SELECT name FROM sqlite_master WHERE type = 'table'");
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(tables, [&](const SqlRow& row) { return row.text(0) == name; });
  };
  if (tables.empty()) {
    create_optuna_tables(database);
  } else if (has("studies") && has("alembic_version")) {
    check_revision(database);
  } else {
    throw Error("{} holds tables, but not Optuna's; choose another file with --storage",
                database.path().string());
  }
  database.execute_script(inspan_tables);
}

}  // namespace inspan

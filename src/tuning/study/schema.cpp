#include "tuning/study/schema.h"

#include <algorithm>

#include "base/text.h"

namespace inspan {
namespace {

constexpr std::string_view revision = "v3.2.0.a";

constexpr const char* optuna_types = R"sql(
CREATE TYPE studydirection AS ENUM ('NOT_SET', 'MINIMIZE', 'MAXIMIZE');
CREATE TYPE trialstate AS ENUM ('RUNNING', 'COMPLETE', 'PRUNED', 'FAIL', 'WAITING');
CREATE TYPE trialvaluetype AS ENUM ('FINITE', 'INF_POS', 'INF_NEG');
CREATE TYPE trialintermediatevaluetype AS ENUM ('FINITE', 'INF_POS', 'INF_NEG', 'NAN');
)sql";

// The layout that Optuna has read and written since its release 3.2, in PostgreSQL's words.
constexpr const char* optuna_tables = R"sql(
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
CREATE TABLE version_info (
  version_info_id INTEGER NOT NULL PRIMARY KEY CHECK (version_info_id = 1),
  schema_version INTEGER, library_version VARCHAR(256));
INSERT INTO version_info VALUES (1, 12, '4.8.0');

CREATE TABLE studies (study_id SERIAL PRIMARY KEY, study_name VARCHAR(512) NOT NULL);
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE TABLE study_directions (
  study_direction_id SERIAL PRIMARY KEY, direction studydirection NOT NULL,
  study_id INTEGER NOT NULL REFERENCES studies (study_id), objective INTEGER NOT NULL,
  UNIQUE (study_id, objective));

CREATE TABLE trials (
  trial_id SERIAL PRIMARY KEY, number INTEGER,
  study_id INTEGER REFERENCES studies (study_id), state trialstate NOT NULL,
  datetime_start TIMESTAMP, datetime_complete TIMESTAMP);
CREATE INDEX ix_trials_study_id ON trials (study_id);
CREATE TABLE trial_params (
  param_id SERIAL PRIMARY KEY, trial_id INTEGER REFERENCES trials (trial_id),
  param_name VARCHAR(512), param_value FLOAT, distribution_json TEXT,
  UNIQUE (trial_id, param_name));
CREATE TABLE trial_values (
  trial_value_id SERIAL PRIMARY KEY,
  trial_id INTEGER NOT NULL REFERENCES trials (trial_id), objective INTEGER NOT NULL,
  value FLOAT, value_type trialvaluetype NOT NULL,
  UNIQUE (trial_id, objective));
CREATE TABLE trial_intermediate_values (
  trial_intermediate_value_id SERIAL PRIMARY KEY,
  trial_id INTEGER NOT NULL REFERENCES trials (trial_id), step INTEGER NOT NULL,
  intermediate_value FLOAT, intermediate_value_type trialintermediatevaluetype NOT NULL,
  UNIQUE (trial_id, step));
CREATE TABLE trial_heartbeats (
  trial_heartbeat_id SERIAL PRIMARY KEY,
  trial_id INTEGER NOT NULL UNIQUE REFERENCES trials (trial_id), heartbeat TIMESTAMP NOT NULL);
)sql";

constexpr std::string_view attribute_table = R"sql(
CREATE TABLE {0}_{2}_attributes (
  {0}_{2}_attribute_id SERIAL PRIMARY KEY, {0}_id INTEGER REFERENCES {1} ({0}_id),
  "key" VARCHAR(512), value_json TEXT,
  UNIQUE ({0}_id, "key"));
)sql";

constexpr const char* inspan_tables = R"sql(
CREATE TABLE inspan_workers (
  worker_id VARCHAR(64) NOT NULL PRIMARY KEY, study_id INTEGER NOT NULL,
  host VARCHAR(256) NOT NULL, boot_id VARCHAR(64) NOT NULL, heartbeat FLOAT NOT NULL);
)sql";

std::string for_sqlite(std::string sql) {
  for (const auto& [word, equivalent] : {std::pair("SERIAL", "INTEGER NOT NULL"),
                                         {"TIMESTAMP", "DATETIME"},
                                         {"studydirection", "VARCHAR(8)"},
                                         {"trialstate", "VARCHAR(8)"},
                                         {"trialvaluetype", "VARCHAR(7)"},
                                         {"trialintermediatevaluetype", "VARCHAR(7)"}}) {
    sql = replace_all(sql, word, equivalent);
  }
  return sql;
}

void create_optuna_tables(Database& database) {
  std::string sql = optuna_tables;
  for (const char* kind : {"user", "system"}) {
    sql += fmt::format(attribute_table, "study", "studies", kind);
    sql += fmt::format(attribute_table, "trial", "trials", kind);
  }
  database.execute_script(database.location().is_server() ? optuna_types + sql : for_sqlite(sql));
  database.query("INSERT INTO alembic_version VALUES (?)", {std::string(revision)});
}

std::vector<std::string> table_names(Database& database) {
  std::vector<std::string> names;
  for (const auto& row : database.query(
           database.location().is_server()
               ? "SELECT tablename FROM pg_tables WHERE schemaname = ANY (current_schemas(false))"
               : "SELECT name FROM sqlite_master WHERE type = 'table'")) {
    names.push_back(row.text(0));
  }
  return names;
}

void check_revision(Database& database) {
  const auto rows = database.query("SELECT version_num FROM alembic_version");
  const std::string found = rows.empty() ? "none" : rows.front().text(0);
  if (found == revision) return;
  throw Error(
      "{} has Optuna's schema {}, but Inspan uses {}\n"
      "if it is older, run: optuna storage upgrade --storage {}",
      database.location().name(), found, revision, database.location().url());
}

}  // namespace

bool has_schema(Database& database) {
  const auto tables = table_names(database);
  const auto has = [&](std::string_view name) { return std::ranges::count(tables, name) > 0; };
  if (has("studies") && has("alembic_version")) {
    check_revision(database);
    return true;
  }
  // A server's database is often shared with other tools.
  const bool is_free = database.location().is_server()
                           ? !has("studies") && !has("trials") && !has("alembic_version")
                           : tables.empty();
  if (is_free) return false;
  throw Error("{} holds tables, but not Optuna's; choose another with --storage",
              database.location().name());
}

void ensure_schema(Database& database) {
  if (!has_schema(database)) create_optuna_tables(database);
  // "IF NOT EXISTS" would need the right to create tables.
  if (std::ranges::count(table_names(database), "inspan_workers") == 0)
    database.execute_script(inspan_tables);
}

}  // namespace inspan

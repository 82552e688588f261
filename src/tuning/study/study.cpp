#include "tuning/study/study.h"

#include <algorithm>

#include "base/json.h"
#include "base/secrets.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/study/catalog.h"
#include "tuning/study/schema.h"
#include "tuning/study/study_changes.h"

namespace inspan {
namespace {

constexpr int format_version = 1;

StoredStudy create_study(Database& database, const std::vector<StoredStudy>& existing,
                         const std::string& family, const StudyDefinition& definition) {
  std::string name = family;
  for (int n = 2; std::ranges::count(existing, name, &StoredStudy::name) > 0; ++n) {
    name = fmt::format("{}-{}", family, n);
  }
  const std::int64_t id =
      database.query("INSERT INTO studies (study_name) VALUES (?) RETURNING study_id", {name})
          .front()
          .integer(0);
  store_directions(database, id, definition);
  return {.id = id, .name = name, .record = {{"family", family}, {"launch", definition.launch}}};
}

// Never one that exists: a new trial must not find the checkpoints of a study that was deleted.
Path unused_folder(const Location& location, std::string_view study) {
  const std::string name = file_name_for(study);
  Path folder = location.studies_folder() / name;
  std::error_code ignored;
  for (int n = 2; std::filesystem::exists(location.home() / folder, ignored); ++n) {
    folder = location.studies_folder() / fmt::format("{}.{}", name, n);
  }
  return folder;
}

Study open_in_transaction(Database& database, const std::string& name,
                          const StudyDefinition& definition, StartMode mode, bool is_derived) {
  ensure_schema(database);
  const auto existing = all_studies(database);
  auto newest = std::ranges::find_if(
      existing, [&](const StoredStudy& study) { return study.answers_to(name); });
  const auto relative = std::ranges::find_if(existing, [&](const StoredStudy& study) {
    return is_derived && newest == existing.end() && is_relative(study, definition);
  });
  const bool adopts_relative = relative != existing.end() && mode == StartMode::resume;
  if (adopts_relative) newest = relative;
  const bool resumed =
      newest != existing.end() &&
      (mode != StartMode::fresh ||
       (!definition.launch.empty() && newest->record.value("launch", "") == definition.launch));
  StoredStudy study = resumed ? *newest : create_study(database, existing, name, definition);
  Json& record = study.record;
  if (record.value("version", format_version) > format_version) {
    throw Error("study \"{}\" was written by a later release of Inspan; upgrade to open it",
                study.name);
  }
  std::vector<std::string> changes;
  if (resumed) changes = require_resumable(database, study, definition, mode);
  if (resumed) adopt_constraints(database, study, definition);
  if (adopts_relative) record["aliases"].push_back(name);

  const std::string command = shell_line_without_passwords(definition.command);
  const bool command_changed = record.value("command", command) != command && changes.empty();
  if (record.contains("command") && !study.repeats() && (command_changed || !changes.empty()))
    remember_command(database, study);
  record["version"] = format_version;
  record["metric"] = definition.objective().metric;
  record["metric_regex"] = definition.metric_regex;
  record["result"] = result_word(definition);
  record["command"] = command;
  record["scripts"] = definition.scripts;
  record["git_commit"] = text_or_null(definition.commit);
  record["constraints"] = constraint_texts(definition.constraints);
  record.update(definition.more_facts);
  record.erase("spent");
  if (!definition.space.empty()) record["space"] = Json::object();
  for (const auto& parameter : definition.space) {
    record["space"][parameter.name] = to_distribution(parameter);
  }
  if (!record.contains("folder")) record["folder"] = unused_folder(database.location(), study.name);
  Study opened{.id = study.id,
               .name = study.name,
               .folder = database.location().home() / record["folder"].get<std::string>(),
               .resumed = resumed,
               .command_changed = command_changed,
               .changes = std::move(changes)};
  if (relative != existing.end() && mode == StartMode::automatic) opened.relative = relative->name;
  set_study_attribute(database, opened, "inspan:study", record);
  Json names = Json::array();
  for (const auto& objective : definition.objectives) names.push_back(objective.metric);
  set_study_attribute(database, opened, "study:metric_names", names);
  make_folders(opened.folder);
  return opened;
}

}  // namespace

std::string_view to_string(Direction direction) {
  return direction == Direction::minimize ? "minimize" : "maximize";
}

void store_directions(Database& database, std::int64_t study, const StudyDefinition& definition) {
  for (std::int64_t place = 0; const Objective& objective : definition.objectives) {
    database.query(
        "INSERT INTO study_directions (direction, study_id, objective) VALUES (?, ?, ?)",
        {objective.direction == Direction::minimize ? "MINIMIZE" : "MAXIMIZE", study, place++});
  }
}

Json read_study_attribute(Database& database, std::int64_t study, const std::string& key) {
  const auto rows = database.query(
      R"(SELECT value_json FROM study_system_attributes WHERE study_id = ? AND "key" = ?)",
      {study, key});
  return rows.empty() ? Json() : parse_json(rows.front().text(0));
}

void set_study_attribute(Database& database, Study& study, const std::string& key,
                         const Json& value) {
  study.attributes[key] = value;
  database.query(
      R"(INSERT INTO study_system_attributes (study_id, "key", value_json) VALUES (?, ?, ?)
         ON CONFLICT (study_id, "key") DO UPDATE SET value_json = excluded.value_json)",
      {study.id, key, dump_json(value)});
}

std::string file_name_for(std::string_view study) {
  std::string name = shorten(printable(study), 60);
  for (char& c : name) {
    if (c == '/' || is_space(c)) c = '_';
  }
  if (name.starts_with('.')) name.front() = '_';
  return name;
}

Study open_study(Database& database, const std::string& name, const StudyDefinition& definition,
                 StartMode mode, bool is_derived) {
  Study study;
  try {
    database.insist([&] {
      database.transaction(
          {}, [&] { study = open_in_transaction(database, name, definition, mode, is_derived); });
    });
  } catch (const Json::exception& error) {
    throw Error("the attribute \"inspan:study\" of a study in {} is damaged: {}",
                database.location().name(), error.what());
  }
  return study;
}

}  // namespace inspan

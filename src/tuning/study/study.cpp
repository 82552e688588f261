#include "tuning/study/study.h"

#include <algorithm>

#include "base/json.h"
#include "base/secrets.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/study/catalog.h"
#include "tuning/study/schema.h"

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

// Optuna's own studies declare no space, so theirs is that of the newest complete trial.
std::optional<Json> stored_space(Database& database, const StoredStudy& study) {
  if (study.record.contains("space")) return study.record["space"];
  Json space;
  for (const auto& row : database.query(
           R"(SELECT param_name, distribution_json FROM trial_params WHERE trial_id =
                (SELECT MAX(trial_id) FROM trials WHERE study_id = ? AND state = 'COMPLETE'))",
           {study.id})) {
    space[row.text(0)] = parse_json(row.text(1));
  }
  return space.is_null() ? std::nullopt : std::optional(space);
}

void compare_spaces(const Json& stored, const Space& space, std::vector<std::string>& differences) {
  for (const auto& [name, distribution] : stored.items()) {
    const auto before = from_distribution(name, distribution);
    const auto now = std::ranges::find(space, name, &Parameter::name);
    if (before && now != space.end() && is_same_distribution(*before, *now)) continue;
    differences.push_back(fmt::format("\"{}\" was {}, and is now {}", name,
                                      before ? before->describe() : dump_json(distribution),
                                      now != space.end() ? now->describe() : "missing"));
  }
  for (const auto& parameter : space) {
    if (stored.contains(parameter.name)) continue;
    differences.push_back(fmt::format("\"{}\" is new: {}", parameter.name, parameter.describe()));
  }
}

bool has_results(Database& database, const StoredStudy& study) {
  return !database
              .query("SELECT 1 FROM trials WHERE study_id = ? AND state = 'COMPLETE' LIMIT 1",
                     {study.id})
              .empty();
}

const char* result_word(const StudyDefinition& definition) {
  return definition.keeps_best ? "best" : "last";
}

std::string directions_of(std::span<const Objective> objectives) {
  std::vector<std::string> words;
  for (const auto& objective : objectives) words.emplace_back(to_string(objective.direction));
  return join(words, " and ");
}

void require_same_search(Database& database, const StoredStudy& study,
                         const StudyDefinition& definition) {
  std::vector<std::string> differences;
  if (directions_of(study.objectives) != directions_of(definition.objectives)) {
    differences.push_back(fmt::format("the direction was {}, and is now {}",
                                      directions_of(study.objectives),
                                      directions_of(definition.objectives)));
  }
  // Without a result so far, another metric is a correction.
  for (const auto& [key, now] : {std::pair("metric", definition.objective().metric),
                                 {"metric_regex", definition.metric_regex},
                                 {"result", result_word(definition)}}) {
    const auto before = study.record.value(key, now);
    if (before == now || !has_results(database, study)) continue;
    differences.push_back(fmt::format("the {} was {}, and is now {}", replace_all(key, "_", " "),
                                      before.empty() ? "unset" : before,
                                      now.empty() ? "unset" : now));
  }
  if (const auto space = stored_space(database, study); space && !definition.space.empty()) {
    compare_spaces(*space, definition.space, differences);
  }
  if (differences.empty()) return;
  throw UsageError(
      "cannot resume study \"{}\", because this search differs from it:\n  {}\n"
      "pass --new to start afresh, or --study with another name",
      study.name, join(differences, "\n  "));
}

void require_same_scripts(const StoredStudy& study, const StudyDefinition& definition) {
  const Json before = study.record.value("scripts", Json::object());
  for (const auto& [path, hash] : definition.scripts) {
    if (before.value(path, hash) == hash) continue;
    throw UsageError(
        "{} has changed since study \"{}\" last ran\n"
        "pass --resume to go on with that study, or --new to start afresh",
        path, study.name);
  }
}

Study open_in_transaction(Database& database, const std::string& name,
                          const StudyDefinition& definition, StartMode mode) {
  ensure_schema(database);
  const auto existing = all_studies(database);
  const auto newest = std::ranges::find_if(
      existing, [&](const StoredStudy& study) { return study.answers_to(name); });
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
  if (resumed) require_same_search(database, study, definition);
  // Without a result so far, a change is a repair, and there is nothing to mix it up with.
  if (mode == StartMode::automatic && has_results(database, study)) {
    require_same_scripts(study, definition);
  }

  const std::string command = shell_line_without_passwords(definition.command);
  const bool command_changed = record.value("command", command) != command;
  record["version"] = format_version;
  record["metric"] = definition.objective().metric;
  record["metric_regex"] = definition.metric_regex;
  record["result"] = result_word(definition);
  record["command"] = command;
  record["scripts"] = definition.scripts;
  record["git_commit"] = text_or_null(definition.commit);
  for (const auto& parameter : definition.space) {
    record["space"][parameter.name] = to_distribution(parameter);
  }
  if (!record.contains("folder")) record["folder"] = unused_folder(database.location(), study.name);
  Study opened{.id = study.id,
               .name = study.name,
               .folder = database.location().home() / record["folder"].get<std::string>(),
               .resumed = resumed,
               .command_changed = command_changed};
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
                 StartMode mode) {
  Study study;
  try {
    database.insist([&] {
      database.transaction({},
                           [&] { study = open_in_transaction(database, name, definition, mode); });
    });
  } catch (const Json::exception& error) {
    throw Error("the attribute \"inspan:study\" of a study in {} is damaged: {}",
                database.location().name(), error.what());
  }
  return study;
}

}  // namespace inspan

#include "tuning/study/study_changes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/secrets.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/study/trial_reader.h"
#include "tuning/study/trial_store.h"

namespace inspan {
namespace {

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

std::string directions_of(std::span<const Objective> objectives) {
  std::vector<std::string> words;
  for (const auto& objective : objectives) words.emplace_back(to_string(objective.direction));
  return join(words, " and ");
}

// `changes` are the differences that would be allowed.
void require_same_goal(Database& database, const StoredStudy& study,
                       const StudyDefinition& definition, std::span<const std::string> changes) {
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
  const std::size_t shared = std::min(study.objectives.size(), definition.objectives.size());
  for (std::size_t i = 1; i < shared && study.record.contains("metric"); ++i) {
    const std::string& before = study.objectives[i].metric;
    const std::string& now = definition.objectives[i].metric;
    if (before != now && has_results(database, study))
      differences.push_back(fmt::format("objective {} was {}, and is now {}", i + 1, before, now));
  }
  if (differences.empty()) return;
  differences.insert(differences.end(), changes.begin(), changes.end());
  throw UsageError(
      "cannot resume study \"{}\", because this search differs from it:\n  {}\n"
      "pass --new to start afresh, or --study with another name; with --from-study {}, the new "
      "study learns from this one",
      study.name, join(differences, "\n  "), shell_line(std::array{study.name}));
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

std::string list_of(const Json& texts) {
  return texts.empty() ? "none" : join(texts.get<std::vector<std::string>>(), " and ");
}

// A command's words, without those that give a value to one of `names`.
std::vector<std::string> without_parameters(const std::vector<std::string>& words,
                                            const std::set<std::string>& names) {
  std::vector<std::string> kept;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string_view key = split(*word, '=').front();
    const std::string name =
        replace_all(key.substr(std::min(key.find_first_not_of("-+"), key.size())), "-", "_");
    const bool has_value = contains(*word, "=");
    if (names.contains(name) && (has_value || word->starts_with('-'))) {
      if (!has_value && word + 1 != words.end()) ++word;
    } else if (*word != "${args}" && !names.contains(fmt::format("arg{}", word - words.begin()))) {
      kept.push_back(*word);
    }
  }
  return kept;
}

// Only the last value of each metric is known, so that stands for the whole curve.
TrialProgress judged_again(const Trial& trial, const StudyDefinition& definition) {
  TrialProgress progress = trial.progress;
  for (auto& row : progress.sides) {
    row.resize(definition.objectives.size() - 1);
    for (const Constraint& constraint : definition.constraints) {
      const auto value = metric_of(trial, definition.objectives, constraint.metric);
      row.push_back(static_cast<float>(value ? constraint.excess(*value) : NAN));
    }
  }
  return progress;
}

// A sampler of Optuna's works out its constraints in a function that no trial of ours would call.
void require_own_constraints(Database& database, const StoredStudy& study,
                             const StudyDefinition& definition) {
  const bool is_run_by_script = definition.more_facts.value("typed", Json("")).is_null();
  if (is_run_by_script || !definition.constraints.empty() || !study.constraints().empty()) return;
  const auto rows = database.query(
      R"(SELECT 1 FROM trials t JOIN trial_system_attributes a ON a.trial_id = t.trial_id
         WHERE study_id = ? AND "key" = 'constraints' AND value_json != '[]' LIMIT 1)",
      {study.id});
  if (rows.empty()) return;
  throw UsageError(
      "study \"{}\" has constraints from its Optuna sampler, which new trials would not be held "
      "to\n"
      "state them with --require and add --resume, or run the whole script with inspan tune",
      study.name);
}

}  // namespace

void remember_command(Database& database, StoredStudy& study) {
  Json earlier{
      {"until", database.query("SELECT COUNT(*) FROM trials WHERE study_id = ?", {study.id})
                    .front()
                    .integer(0)}};
  for (const char* key : {"command", "typed", "options", "space"}) {
    if (study.record.contains(key)) earlier[key] = study.record[key];
  }
  study.record["earlier_commands"].push_back(std::move(earlier));
}

const char* result_word(const StudyDefinition& definition) {
  return definition.keeps_best ? "best" : "last";
}

Json constraint_texts(std::span<const Constraint> constraints) {
  Json texts = Json::array();
  for (const Constraint& constraint : constraints) texts.push_back(constraint.describe());
  return texts;
}

std::vector<std::string> require_resumable(Database& database, const StoredStudy& study,
                                           const StudyDefinition& definition, StartMode mode) {
  std::vector<std::string> changes;
  if (const auto space = stored_space(database, study); space && !definition.space.empty())
    compare_spaces(*space, definition.space, changes);
  const Json before = study.record.value("constraints", Json::array());
  if (const Json now = constraint_texts(definition.constraints); now != before) {
    changes.push_back(
        fmt::format("the constraints were {}, and are now {}", list_of(before), list_of(now)));
  }
  require_same_goal(database, study, definition, changes);
  require_own_constraints(database, study, definition);
  if (mode != StartMode::automatic) return changes;
  if (!changes.empty()) {
    throw UsageError(
        "cannot resume study \"{}\" as it is, because this search differs from it:\n  {}\n"
        "pass --resume to keep its results and go on with these changes, or --new to start afresh",
        study.name, join(changes, "\n  "));
  }
  // Without a result so far, a change is a repair, and there is nothing to mix it up with.
  if (has_results(database, study)) require_same_scripts(study, definition);
  return changes;
}

bool is_relative(const StoredStudy& study, const StudyDefinition& definition) {
  const auto is_same = [](const Objective& a, const Objective& b) {
    return a.metric == b.metric && a.direction == b.direction;
  };
  const Json& record = study.record;
  const Json& facts = definition.more_facts;
  const auto has_same = [&](const char* key) {
    return !record.contains(key) || record[key] == facts.value(key, Json());
  };
  if (!record.contains("space") || definition.space.empty() || study.repeats() ||
      !std::ranges::equal(study.objectives, definition.objectives, is_same) ||
      !has_same("devices_per_trial") || !has_same("project") ||
      record.value("result", "") != result_word(definition)) {
    return false;
  }
  std::set<std::string> names;
  for (const auto& entry : record["space"].items()) names.insert(entry.key());
  for (const Parameter& parameter : definition.space) names.insert(parameter.name);
  const auto words_of = [&](const std::string& line) {
    return without_parameters(shell_words(line), names);
  };
  return words_of(record.value("command", "")) ==
         words_of(shell_line_without_passwords(definition.command));
}

void adopt_constraints(Database& database, const StoredStudy& study,
                       const StudyDefinition& definition) {
  const Json before = study.record.value("constraints", Json::array());
  if (before == constraint_texts(definition.constraints)) return;
  TrialReader reader(database, study.id);
  TrialStore store(database, study.id);
  for (const Trial& trial : reader.load(reader.ids_after(0))) {
    if (!trial.progress.sides.empty())
      store.note_progress(trial.id, judged_again(trial, definition));
    if (!trial.is_complete()) continue;
    // Ours are the last of the list.
    Json excesses = trial.system_attributes.contains("constraints")
                        ? trial.system_attributes["constraints"]
                        : Json::array();
    for (std::size_t i = 0; i < before.size() && !excesses.empty(); ++i)
      excesses.erase(excesses.size() - 1);
    for (const Constraint& constraint : definition.constraints) {
      const auto value = metric_of(trial, definition.objectives, constraint.metric);
      if (!value) {
        throw UsageError(
            "cannot tell whether trial {} of study \"{}\" meets {}, since it has no {} stored\n"
            "pass --new --from-study {} to start afresh from what that study has found",
            trial.number, study.name, constraint.describe(), constraint.metric,
            shell_line(std::array{study.name}));
      }
      excesses.push_back(constraint.excess(*value));
    }
    store.set_excesses(trial.id, excesses);
  }
}

}  // namespace inspan

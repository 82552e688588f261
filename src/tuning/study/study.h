#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "tuning/search/space.h"
#include "tuning/study/constraint.h"
#include "tuning/study/database.h"

namespace inspan {

enum class Direction : std::uint8_t { minimize, maximize };

// "minimize" or "maximize".
std::string_view to_string(Direction direction);

// Lower is better.
constexpr double as_loss(double value, Direction direction) {
  return direction == Direction::minimize ? value : -value;
}

// The metric of a script's search that names none. Optuna wants a value of each trial, which is 0.
inline constexpr std::string_view no_metric = "(no metric)";

struct Objective {
  std::string metric;
  Direction direction = Direction::minimize;

  bool ranks_trials() const { return metric != no_metric; }
};

// What a search is about. A study resumes only with the same objectives and result.
struct StudyDefinition {
  // At least one. Trials are ranked by the first, and curves are of the first.
  std::vector<Objective> objectives = std::vector<Objective>(1);
  std::vector<Constraint> constraints;
  std::string metric_regex;
  bool keeps_best = false;           // a trial's result is its best value, not its last
  Space space;                       // empty for a Python objective, which asks for its own
  std::vector<std::string> command;  // as typed, with its ranges
  std::map<std::string, std::string> scripts;  // path to a hash of the content
  std::string commit;                          // that git has checked out, if any
  // What the copies of one `srun` or `mpirun` share, so that only one of them starts afresh.
  std::string launch;
  Json more_facts = Json::object();  // for the record, as they are

  const Objective& objective() const { return objectives.front(); }
};

enum class StartMode : std::uint8_t {
  automatic,  // resume, unless a script, the space or the constraints have changed
  resume,     // resume even then
  fresh,
};

inline Path trial_folder(const Path& study_folder, std::int64_t number) {
  return study_folder / ("trial-" + std::to_string(number));
}

struct Study {
  std::int64_t id = 0;
  std::string name;
  Path folder;  // holds its trials' folders
  bool resumed = false;
  bool command_changed = false;
  std::vector<std::string> changes;  // to its space and constraints, which it has now taken on
  std::string relative;              // for a new study, one of its command with another space
  Json attributes;  // its system attributes by key, as far as this worker knows them

  Path trial_folder(std::int64_t number) const { return inspan::trial_folder(folder, number); }
};

// These three need a transaction.
void store_directions(Database& database, std::int64_t study, const StudyDefinition& definition);
// Null if there is none.
Json read_study_attribute(Database& database, std::int64_t study, const std::string& key);
void set_study_attribute(Database& database, Study& study, const std::string& key,
                         const Json& value);

// One that stays in its folder, whatever the study is called.
std::string file_name_for(std::string_view study);

// Opens the newest study that was started under `name`, or creates one. A fresh start keeps the old
// study and takes the name NAME-2, NAME-3 and so on. Throws a UsageError that shows the difference
// if the study cannot be resumed with this definition. A name that `is_derived` from the command
// changes with the space, so `StartMode::resume` then also takes a study that differs only in that.
Study open_study(Database& database, const std::string& name, const StudyDefinition& definition,
                 StartMode mode, bool is_derived = false);

}  // namespace inspan

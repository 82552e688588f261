#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "search/space.h"
#include "study/sqlite.h"

namespace inspan {

enum class Direction : std::uint8_t { minimize, maximize };

// "minimize" or "maximize".
std::string_view to_string(Direction direction);

// What a search is about. A study resumes only with the same direction, metric and space.
struct StudyDefinition {
  Direction direction = Direction::minimize;
  std::string metric;
  std::string metric_regex;
  Space space;
  std::vector<std::string> command;            // as typed, with its ranges
  std::map<std::string, std::string> scripts;  // path to a hash of the content
};

enum class StartMode : std::uint8_t {
  automatic,  // resume, unless a script has changed
  resume,     // resume even then
  fresh,
};

struct Study {
  std::int64_t id = 0;
  std::string name;
  Path folder;  // holds its trials' folders
  bool resumed = false;
  bool command_changed = false;

  Path trial_folder(std::int64_t number) const {
    return folder / ("trial-" + std::to_string(number));
  }
};

// Opens the newest study that was started under `name`, or creates one. A fresh start keeps the old
// study and takes the name NAME-2, NAME-3 and so on. Throws a UsageError that shows the difference
// if the study cannot be resumed with this definition.
Study open_study(Database& database, const std::string& name, const StudyDefinition& definition,
                 StartMode mode);

}  // namespace inspan

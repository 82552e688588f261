#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "machine/os/fd.h"
#include "tuning/study/trial.h"

namespace inspan {

// The user's code at one moment: the files that a command names, and those of the project that
// they import.
struct CodeVersion {
  std::map<std::string, std::string> files;  // each path as the command sees it, to a hash
  Path folder;                               // where the search was started
  std::string commit;                        // that git had checked out then

  // Eight digits that depend on `files` alone. Empty without any.
  std::string id() const;
  // The files that `other` lacks, has with other content, or has besides.
  std::vector<std::string> differences(const CodeVersion& other) const;

  Json to_json() const;
  static CodeVersion from_json(const Json& json);
};

// The start of the key of a version's study attribute. Its id follows.
inline constexpr std::string_view code_version_key = "inspan:code:";

// Empty if it cannot be read.
std::string hash_of_file(const Path& file);

// Where a study keeps its copy of one file of a version.
Path kept_file(const Path& study_folder, const std::string& version, const std::string& file);
inline Path kept_version(const Path& study_folder, const std::string& version) {
  return study_folder / "code" / version;
}

// How to run a trial again.
struct Reproduction {
  std::string command;  // empty if none is known that runs the trial's own version
  std::string remark;   // set if the code has changed since
};

// It looks at the code as it is now. `version` is the trial's, or null if that is not known.
Reproduction reproduction_of(const Trial& trial, const CodeVersion* version,
                             const Path& study_folder);

}  // namespace inspan

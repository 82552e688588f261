#pragma once

#include <sys/stat.h>

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "machine/os/environment.h"
#include "tuning/study/code_version.h"

namespace inspan {

// Follows the version of a command's code while a search runs. A look at code that has not changed
// costs a stat of each file.
class CodeWatch {
 public:
  // `start` has the version's folder and commit.
  CodeWatch(std::span<const std::string> command, const Environment& environment,
            CodeVersion start);

  const CodeVersion& version() const { return version_; }
  const std::string& id() const { return id_; }
  // Whether one of these lowercase texts stands in its files, in any case.
  bool mentions(std::initializer_list<std::string_view> texts) const;
  // The files that have changed since the last look.
  std::vector<std::string> look();
  // Copies the version's files into a study's folder, as far as it can.
  void keep(const Path& study_folder) const;

 private:
  using Stamp = std::tuple<ino_t, off_t, std::int64_t, std::int64_t>;

  static Stamp stamp_of(const std::string& file);
  void scan();

  std::vector<std::string> named_;  // those that existed at the start
  std::vector<std::string> roots_;
  CodeVersion version_;
  std::string id_;
  std::map<std::string, Stamp> stamps_;       // of all that were ever part of it
  std::map<std::string, std::string> texts_;  // of those that are not large
  // A second write within a file system's tick of the first leaves the same stamp.
  bool is_settled_ = false;
};

}  // namespace inspan

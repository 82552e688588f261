#pragma once

#include <optional>
#include <span>
#include <string>

#include "tuning/study/study.h"
#include "tuning/study/trial.h"

namespace inspan {

// Keeps a worker's study whole when its SQLite file is moved, replaced or deleted. What the file
// now lacks is written again from the worker's memory. A file that holds something else is never
// changed: the study then goes on in a new one beside it.
class StudyRepair {
 public:
  // All three outlive it.
  StudyRepair(Database& database, Study& study, const StudyDefinition& definition,
              std::string worker)
      : database_(database), study_(study), definition_(definition), worker_(std::move(worker)) {}

  // At the start of a transaction. Throws StorageReplaced if the file is not the study's.
  void check() const;
  void note(const StorageReplaced& error);
  bool is_due() const { return !cause_.empty(); }
  // Outside a transaction. `trials` are all that the worker knows. It may throw StorageUnavailable.
  void repair(std::span<const Trial> trials);
  // What has happened to the file and what was done about it, once.
  std::optional<std::string> take_news() { return std::exchange(news_, std::nullopt); }

 private:
  // These throw an Error if the file holds something else.
  void restore_study();
  std::size_t restore_trials(std::span<const Trial> trials);
  void restore_curves(const Ids& trials);

  Database& database_;
  Study& study_;
  const StudyDefinition& definition_;
  std::string worker_;
  std::string cause_;
  int replacements_ = 0;  // since the last repair
  std::string refusal_;   // why the study has left its file
  std::optional<std::string> news_;
};

}  // namespace inspan

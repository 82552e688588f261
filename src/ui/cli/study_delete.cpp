#include "ui/cli/study_delete.h"

#include <iostream>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/study/removal.h"
#include "tuning/study/repeats.h"
#include "tuning/study/schema.h"
#include "ui/cli/stored_studies.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

Bytes size_of_folder(const Path& folder) {
  Bytes sum = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(entry->symlink_status(ignored)))
      sum += entry->file_size(ignored);
  }
  return sum;
}

// The study, and those that repeat its trials. Needs a transaction.
std::vector<StoredStudy> idle_studies(Database& database, const std::string& name) {
  std::vector studies{find_study(database, name)};
  std::ranges::copy(repeats_of(database, studies.front()), std::back_inserter(studies));
  for (const StoredStudy& study : studies) {
    // Optuna's databases have no table of workers.
    if (!study.record.empty() && is_being_searched(database, study))
      throw Error("study {} is being searched; stop that first, see inspan ps", study.name);
  }
  return studies;
}

bool asks_and_agrees(const std::vector<StoredStudy>& studies, std::size_t trials,
                     const Location& location) {
  std::string question = printable(fmt::format("study {} in {} has {}", studies.front().name,
                                               location.name(), count_of(trials, "trial"))) +
                         "\n";
  for (const StoredStudy& study : studies) {
    if (const auto folder = removable_folder(study, location))
      question += printable(fmt::format("  and {} of files in {}",
                                        format_bytes(size_of_folder(*folder)), folder->string())) +
                  "\n";
  }
  print_message(question + "delete all of that for good? [y/N] ");
  std::string answer;
  if (std::getline(std::cin, answer)) return is_one_of(lowercase(trim(answer)), "y yes");
  print_message("\n");
  throw UsageError("there is no one to ask, so nothing was deleted; pass --yes");
}

}  // namespace

int delete_named_study(const Location& location, const std::string& name, bool is_confirmed) {
  const auto database = open_existing(location, Access::write);
  std::vector<StoredStudy> studies;
  std::size_t trials = 0;
  database->insist([&] {
    database->snapshot([&] {
      studies = idle_studies(*database, name);
      trials = 0;
      for (const auto& [state, count] : overview_of(*database, studies.front()).counts)
        trials += count;
    });
  });
  if (!is_confirmed && !asks_and_agrees(studies, trials, location)) {
    print_note("nothing was deleted");
    return 1;
  }
  // A search may have started while we asked.
  database->insist([&] {
    database->transaction({}, [&] {
      ensure_schema(*database);
      studies = idle_studies(*database, name);
      for (const StoredStudy& study : studies) delete_study(*database, study);
    });
  });
  for (const StoredStudy& study : studies) {
    std::error_code error;
    if (const auto folder = removable_folder(study, location))
      std::filesystem::remove_all(*folder, error);
    if (error) {
      throw Error("the study is deleted, but files are left in {}: {}",
                  study.folder(location).string(), error.message());
    }
  }
  print_note(fmt::format("deleted study {}", name));
  return 0;
}

}  // namespace inspan

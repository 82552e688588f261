#pragma once

#include <optional>
#include <string>

#include "tuning/study/catalog.h"

// Finds the study that a command names.
namespace inspan {

// Throws if there is none, and never creates one.
std::unique_ptr<Database> open_existing(const Location& location, Access access = Access::read);

// These two need a transaction.
// Newest first. It leaves out those that only repeat another's trials.
std::vector<StoredStudy> searches_in(Database& database);
// Without a name, the newest search. Throws if there is none.
StoredStudy find_study(Database& database, const std::optional<std::string>& name);

}  // namespace inspan

#pragma once

#include "tuning/study/catalog.h"

namespace inspan {

// Both need a transaction.
// Whether an `inspan tune` works on it, as far as its lock or a recent heartbeat shows.
bool is_being_searched(Database& database, const StoredStudy& study);
// With its trials, but not their files.
void delete_study(Database& database, const StoredStudy& study);

// Its folder, if that is one of those that Inspan makes. A record can name any path.
std::optional<Path> removable_folder(const StoredStudy& study, const Location& location);

}  // namespace inspan

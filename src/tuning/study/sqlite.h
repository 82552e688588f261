#pragma once

#include "tuning/study/database.h"

namespace inspan {

// It keeps a rollback journal and syncs every commit, because a write-ahead log is unsafe once a
// second machine reaches the file over NFS.
std::unique_ptr<Database> open_sqlite(const Location& location, Access access,
                                      Database::Patience patience);

// Where a database from `open_sqlite` leaves a copy of its file, once another has taken that file's
// name. The caller removes it.
Path former_sqlite_file(Database& database);

// From the next transaction on, a database from `open_sqlite` is in this file, which may be new.
void switch_sqlite_file(Database& database, Path file);

}  // namespace inspan

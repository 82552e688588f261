#pragma once

#include "tuning/study/database.h"

namespace inspan {

// It keeps a rollback journal and syncs every commit, because a write-ahead log is unsafe once a
// second machine reaches the file over NFS.
std::unique_ptr<Database> open_sqlite(const Location& location, Access access,
                                      Database::Patience patience);

}  // namespace inspan

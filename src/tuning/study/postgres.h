#pragma once

#include "tuning/study/database.h"

namespace inspan {

// Throws if the server cannot be reached now. A connection that is lost later on is made again by
// the next transaction.
std::unique_ptr<Database> open_postgres(const Location& location, Database::Patience patience);

}  // namespace inspan

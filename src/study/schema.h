#pragma once

#include "study/sqlite.h"

namespace inspan {

// Gives an empty database Optuna's tables, and adds our own. Throws for a database of another
// program or of another schema version. Call it inside a transaction.
void ensure_schema(Database& database);

}  // namespace inspan

#pragma once

#include "tuning/study/database.h"

namespace inspan {

// False for an empty database. Throws for one of another program or of another schema version.
bool has_schema(Database& database);

// Gives an empty database Optuna's tables, and adds our own.
void ensure_schema(Database& database);

}  // namespace inspan

#pragma once

#include <string_view>

#include "os/fd.h"

namespace inspan {

inline constexpr std::string_view default_storage = "inspan-runs/studies.db";

// The file that `--storage` names: "sqlite:///FILE" as in Optuna, or a plain path.
Path parse_storage(std::string_view url);

// Where the folders of a database's studies go, relative to the folder that the database is in.
Path studies_folder(const Path& database);

}  // namespace inspan

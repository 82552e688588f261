#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace inspan {

// Absent if there is no such file.
std::optional<std::string> read_whole_file(const Path& file);
// `file` names the descriptor in errors.
std::string read_up_to(int descriptor, std::size_t size, const Path& file);

}  // namespace inspan

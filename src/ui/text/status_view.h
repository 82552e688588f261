#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "machine/lease/status.h"

namespace inspan {

// "-" where the driver gives none.
std::string reading_text(const std::optional<unsigned>& value, std::string_view unit);
std::string memory_text(const std::optional<Bytes>& bytes);
// "2", or "1 x 10.0G" for a share.
std::string wish_text(const Demand& demand);

// A `width` of 0 cuts nothing.
std::string status_table(const Status& status, std::size_t width);

// gpustat's keys and units, and ours beside them. An `indent` of -1 gives one line.
std::string status_json(const Status& status, int indent);

}  // namespace inspan

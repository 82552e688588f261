#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

// How both programs word a mistake on the command line.
namespace inspan {

// `command` is as typed, such as "inspan run".
UsageError unknown_option(std::string_view command, std::string_view typed,
                          std::span<const std::string> known);
UsageError missing_value(std::string_view option);

// These throw a UsageError unless the value fits. `words` are separated by spaces.
std::int64_t whole_number(std::string_view option, std::string_view value, std::int64_t least,
                          std::int64_t most);
void require_one_of(std::string_view option, std::string_view value, std::string_view words);

}  // namespace inspan

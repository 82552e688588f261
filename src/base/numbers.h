#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace inspan {

// Both take the whole text or nothing, in any locale. A leading "+" is allowed.
std::optional<std::int64_t> parse_integer(std::string_view text);
// Includes "nan" and "inf".
std::optional<double> parse_real(std::string_view text);

// Six significant digits, for people.
std::string brief_number(double value);

}  // namespace inspan

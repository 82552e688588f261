#pragma once

#include <span>
#include <string>
#include <string_view>

namespace inspan {

// Replaces the password in a database's URL with "***". It errs towards hiding more, since a
// password that was not escaped can hold anything.
std::string hide_passwords(std::string_view text);

// Whether a variable seems to hold one, as API_KEY does, and unlike SORT_KEY=loss.
bool looks_secret(std::string_view name, std::string_view value);

std::string shell_line_without_passwords(std::span<const std::string> words);

}  // namespace inspan

#pragma once

#include <span>
#include <string>
#include <string_view>

namespace inspan {

// Replaces the password in a database's URL with "***". It errs towards hiding more, since a
// password that was not escaped can hold anything.
std::string hide_passwords(std::string_view text);

std::string shell_line_without_passwords(std::span<const std::string> words);

}  // namespace inspan

#pragma once

#include <string>

// Messages on standard error, for the code of the two programs that faces the user.
namespace inspan {

void print_note(const std::string& message);
void print_warning(const std::string& message);
void print_error(const std::string& message);

}  // namespace inspan

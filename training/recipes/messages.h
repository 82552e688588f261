#pragma once

#include <string>
#include <string_view>

namespace inspan {

// To standard error. Lines after the first are indented by the label's width.
void print_labelled(std::string_view label, const std::string& message);
void print_warning(const std::string& message);

}  // namespace inspan

#pragma once

#include <string>
#include <string_view>

namespace inspan {

// Whether it is hidden, or what operating systems and editors leave behind.
bool is_litter(std::string_view name);
bool is_named_as_image(std::string_view name);

// Percent-encoded if it is not UTF-8, so that two such names still differ in JSON.
std::string as_utf8(const std::string& name);
// Also in Unicode's composed form.
std::string class_name(const std::string& folder);
// In lower case, and with plain letters for full-width and other styled ones. It must be UTF-8.
std::string fold_case(const std::string& text);

}  // namespace inspan

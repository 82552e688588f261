#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "tuning/search/space.h"

namespace inspan {

// Whether `text` is meant as a range such as "uniform(0,1)", even if it is misspelt or unfinished.
bool is_range_expression(std::string_view text);

// Throws a UsageError that names the parameter and the fault.
Parameter parse_range_expression(std::string name, std::string_view text);

// Quotes around it are removed, and make it text.
Choice parse_choice(std::string_view text);

// What `--param` takes: "lr=uniform(0,1)", or a constant such as "epochs=3".
Parameter parse_declaration(std::string_view text);

// What `--try` takes: "lr=3e-4,layers=[64,64]". Returns the values by name.
Json parse_configuration(std::string_view text);

}  // namespace inspan

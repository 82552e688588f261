#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/launch_variables.h"

namespace inspan {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment current_environment();

std::optional<std::string> lookup(const Environment& environment, std::string_view name);

// `environment` has to outlive the result.
inline Variables variables_of(const Environment& environment) {
  return [&environment](const char* name) { return lookup(environment, name).value_or(""); };
}

}  // namespace inspan

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace inspan {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment current_environment();

std::optional<std::string> lookup(const Environment& environment, std::string_view name);

}  // namespace inspan

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "tuning/search/space.h"

// Parameters that are declared beside a command, and the macros of Weights & Biases by which they
// reach it.
namespace inspan {

struct Declaration {
  Parameter parameter;
  std::vector<std::string> path;  // its keys in a nested config; empty if it is not nested
};

// A setting as a function or a config file gets it.
Json config_value(const Setting& setting);
// The config that a function or `${args_json}` gets.
Json config_of(std::span<const Setting> settings, std::span<const Declaration> declarations);

// "${args}" and the like.
const std::vector<std::string>& argument_macros();
inline constexpr std::string_view config_macro = "${args_json}";
inline constexpr std::string_view config_file_macro = "${args_json_file}";

// The words that one of those stands for, except the two above. Absent for any other word.
std::optional<std::vector<std::string>> expand_arguments(std::string_view macro,
                                                         std::span<const Setting> settings);

}  // namespace inspan

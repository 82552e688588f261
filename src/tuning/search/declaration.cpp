#include "tuning/search/declaration.h"

#include <algorithm>
#include <array>

#include "tuning/search/distribution.h"

namespace inspan {
namespace {

struct Style {
  std::string_view macro;
  std::string_view prefix;
  bool is_joined = true;        // by "="
  bool has_bare_flags = false;  // "--flag" for true, and nothing for false
};

constexpr std::array<Style, 6> styles{{{"${args}", "--"},
                                       {"${args_no_boolean_flags}", "--", true, true},
                                       {"${args_no_equals}", "--", false},
                                       {"${args_no_hyphens}", ""},
                                       {"${args_append_hydra}", "+"},
                                       {"${args_override_hydra}", "++"}}};

}  // namespace

// A choice such as [64,64] is stored as text, but a function expects the list.
Json config_value(const Setting& setting) {
  const Parameter& parameter = *setting.parameter;
  Json value = to_external(parameter, setting.value);
  if (!value.is_string() || parameter.choices[static_cast<std::size_t>(setting.value)].quoted)
    return value;
  Json structure = parse_json(value.get<std::string>());
  return structure.is_structured() ? structure : value;
}

Json config_of(std::span<const Setting> settings, std::span<const Declaration> declarations) {
  Json config = Json::object();
  for (const auto& setting : settings) {
    const std::string& name = setting.parameter->name;
    const auto declared = std::ranges::find_if(
        declarations, [&](const Declaration& d) { return d.parameter.name == name; });
    const bool is_nested = declared != declarations.end() && !declared->path.empty();
    Json* place = &config;
    for (const auto& key : is_nested ? declared->path : std::vector{name}) place = &(*place)[key];
    *place = config_value(setting);
  }
  return config;
}

const std::vector<std::string>& argument_macros() {
  static const auto macros = [] {
    std::vector<std::string> all{std::string(config_macro), std::string(config_file_macro)};
    for (const auto& style : styles) all.emplace_back(style.macro);
    return all;
  }();
  return macros;
}

std::optional<std::vector<std::string>> expand_arguments(std::string_view macro,
                                                         std::span<const Setting> settings) {
  const auto* style = std::ranges::find(styles, macro, &Style::macro);
  if (style == styles.end()) return std::nullopt;
  std::vector<std::string> words;
  for (const auto& [parameter, value] : settings) {
    const std::string flag = std::string(style->prefix) + parameter->name;
    if (const Json external = to_external(*parameter, value);
        style->has_bare_flags && external.is_boolean()) {
      if (external == true) words.push_back(flag);
    } else if (style->is_joined) {
      words.push_back(flag + "=" + parameter->text(value));
    } else {
      words.insert(words.end(), {flag, parameter->text(value)});
    }
  }
  return words;
}

}  // namespace inspan

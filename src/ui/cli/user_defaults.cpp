#include "ui/cli/user_defaults.h"

#include <set>

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "base/yaml/yaml.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

// None of these changes what a job computes.
constexpr std::string_view options_with_defaults =
    "notify idle-timeout stall-timeout stall-warning time-limit grace max-wait max-restarts "
    "devices memory min-memory allow-busy snapshot";

Path config_path(const Environment& environment) {
  Path folder = lookup(environment, "XDG_CONFIG_HOME").value_or("");
  if (!folder.is_absolute()) folder = home_folder(environment) / ".config";
  return folder / "inspan/config.yaml";
}

bool was_given(const CLI::App& parser, const std::string& name) {
  const CLI::Option* option = parser.get_option_no_throw(name);
  return option != nullptr && option->count() > 0;
}

// Whether what was typed rules the default out.
bool is_overruled(const CLI::App& parser, const std::string& name) {
  return was_given(parser, "--" + name) || (name == "devices" && was_given(parser, "--cpu")) ||
         (name == "memory" && was_given(parser, "--per-gpu")) ||
         (is_one_of(name, "notify snapshot") && was_given(parser, "--check")) ||
         (name == "snapshot" && was_given(parser, "--host"));
}

void apply_default(const YamlFile& file, const YamlNode& node, CLI::Option& option) try {
  std::vector<std::string> parts;
  for (const YamlNode& part : node.children) parts.push_back(file.text(part));
  const bool is_list = node.kind == YamlNode::Kind::list && option.check_lname("devices");
  const std::string value = is_list ? join(parts, ",") : file.text(node);
  if (option.get_items_expected_min() == 0) {
    if (!node.to_json().is_boolean())
      throw UsageError("{} takes true or false (got \"{}\")", node.key, value);
    if (node.to_json() == false) return;
  }
  option.add_result(option.get_items_expected_min() == 0 ? "true" : value);
  option.run_callback();
} catch (const std::runtime_error& error) {
  if (contains(error.what(), file.path().string())) throw;
  file.fail(node, error.what());
}

}  // namespace

void apply_user_defaults(CLI::App& parser) {
  if (parser.get_option_no_throw("--notify") == nullptr) return;
  const Environment environment = current_environment();
  const Path path = config_path(environment);
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored) || find_enclosing_lease(environment)) return;
  const YamlFile file(path);
  if (file.root().kind == YamlNode::Kind::null) return;
  if (file.root().kind != YamlNode::Kind::map)
    file.fail(file.root(), "each line must be an option and its value, as in: idle-timeout: 2h");
  std::set<std::string> seen;
  for (const YamlNode& node : file.root().children) {
    const std::string name =
        replace_all(node.key.substr(node.key.starts_with("--") ? 2 : 0), "_", "-");
    if (!is_one_of(name, options_with_defaults)) {
      file.fail(node, fmt::format("\"{}\" cannot have a default{}\nthese can: {}", node.key,
                                  suggestion(name, options_with_defaults),
                                  replace_all(options_with_defaults, " ", ", ")));
    }
    if (!seen.insert(name).second) file.fail(node, fmt::format("\"{}\" is there twice", name));
    CLI::Option* option = parser.get_option_no_throw("--" + name);
    if (option != nullptr && !is_overruled(parser, name)) apply_default(file, node, *option);
  }
}

}  // namespace inspan

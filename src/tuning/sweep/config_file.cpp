#include "tuning/sweep/config_file.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "base/yaml/yaml_writer.h"
#include "machine/os/fd.h"
#include "tuning/search/command_template.h"
#include "tuning/search/expression.h"

namespace inspan {
namespace {

std::string name_of_child(const std::string& parent, const YamlNode& node, std::size_t place) {
  const std::string key =
      node.kind == YamlNode::Kind::map ? node.children[place].key : std::to_string(place);
  return parent.empty() ? key : parent + "." + key;
}

// Such as Hydra's "# @package", which says something.
std::string leading_comments(std::string_view text) {
  std::string comments;
  for (const auto line : split(text, '\n')) {
    if (!line.starts_with('#') || contains(trim(line), "\r") || !is_utf8(line)) break;
    comments += std::string(trim(line)) + "\n";
  }
  return comments;
}

YamlNode node_for(const Setting& setting) {
  if (setting.parameter->kind == Parameter::Kind::choice)
    return to_yaml_node(config_value(setting));
  return {.kind = YamlNode::Kind::scalar, .text = setting.parameter->text(setting.value)};
}

// From the working folder if it lies below that, and else only its name.
Path short_path(const Path& file) {
  const Path inside = std::filesystem::absolute(file).lexically_normal().lexically_relative(
      std::filesystem::current_path());
  return inside.empty() || *inside.begin() == ".." ? file.filename() : inside;
}

}  // namespace

ConfigFile::ConfigFile(const std::string& path) : file_(path) {
  if (file_.root().children.empty())
    file_.fail(file_.root(), "a config file needs keys and values");
  survey(file_.root(), "");
}

void ConfigFile::survey(const YamlNode& node, const std::string& name) {
  if (!name.empty() && !places_.try_emplace(name, node.origin, node.is_alias).second)
    file_.fail(node, fmt::format("two values have the name \"{}\"", printable(name)));
  for (std::size_t place = 0; place < node.children.size(); ++place)
    survey(node.children[place], name_of_child(name, node, place));
  if (node.kind != YamlNode::Kind::scalar) return;
  std::error_code ignored;
  names_neighbour_ = names_neighbour_ ||
                     (Path(node.text).is_relative() && !node.text.empty() &&
                      std::filesystem::exists(file_.path().parent_path() / node.text, ignored));
  if (node.is_alias || !node.tag.empty() || !is_range_expression(node.text)) return;
  try {
    ranges_.push_back({.parameter = parse_range_expression(printable(name), node.text)});
  } catch (const UsageError& error) {
    file_.fail(node,
               std::string(error.what()) +
                   (contains(node.text, ")") ? "" : "\ninside [ ] or { }, a range needs quotes"));
  }
}

std::vector<std::string> ConfigFile::keys() const {
  std::vector<std::string> names;
  for (const auto& [name, place] : places_) names.push_back(name);
  return names;
}

bool ConfigFile::uses_trial_folder() const {
  return contains(file_.content(), "{trial_dir}");
}

Path ConfigFile::copy_in(const Path& trial_folder) const {
  return trial_folder / "config" / short_path(file_.path());
}

void ConfigFile::fill(YamlNode& node, const std::string& name, const Path& trial_folder,
                      std::span<const Setting> settings) const {
  const Setting* own = find_setting(settings, name);
  // An alias follows what it names, as it would if the file were edited.
  for (const Setting& setting : node.is_alias ? settings : std::span<const Setting>()) {
    const auto place = places_.find(setting.parameter->name);
    if (own == nullptr && place != places_.end() && !place->second.is_alias &&
        place->second.origin == node.origin)
      own = &setting;
  }
  if (own != nullptr) {
    YamlNode value = node_for(*own);
    node.kind = value.kind;
    node.text = std::move(value.text);
    node.quoted = value.quoted;
    node.children = std::move(value.children);
    return;
  }
  if (node.text.starts_with('\\') && is_range_expression(node.text.substr(1)))
    node.text.erase(0, 1);
  node.text = with_trial_folder(node.text, trial_folder.string());
  for (std::size_t place = 0; place < node.children.size(); ++place)
    fill(node.children[place], name_of_child(name, node, place), trial_folder, settings);
}

void ConfigFile::write_copy(const Path& trial_folder, std::span<const Setting> settings) const {
  YamlNode root = file_.root();
  fill(root, "", trial_folder, settings);
  const bool is_json = lowercase(file_.path().extension().string()).starts_with(".json");
  Path copy = copy_in(trial_folder);
  // Another file's link to a folder must not lead us into the user's own.
  for (Path folder = trial_folder;
       const Path& part : copy.parent_path().lexically_relative(trial_folder)) {
    folder /= part;
    if (std::filesystem::is_symlink(folder)) std::filesystem::remove(folder);
  }
  make_folders(copy.parent_path());
  replace_file(copy,
               is_json ? write_json(root) : leading_comments(file_.content()) + write_yaml(root),
               Durability::cached);
  // So that a path from the file's own folder, as in "base: ../common.yaml", still leads there.
  for (Path original = std::filesystem::absolute(file_.path()).lexically_normal();
       names_neighbour_ && copy != trial_folder / "config";
       original = original.parent_path(), copy = copy.parent_path()) {
    link_neighbours(original, copy);
  }
}

std::vector<ConfigFile> config_files_in(std::span<const std::string> words) {
  constexpr std::string_view opening = "{config:";
  std::vector<ConfigFile> files;
  for (const std::string& word : words) {
    for (auto at = word.find(opening); at != std::string::npos; at = word.find(opening, at + 1)) {
      const std::size_t start = at + opening.size();
      const std::size_t end = word.find('}', start);
      // Hydra and OmegaConf have interpolations that look the same.
      if (end == std::string::npos || (at > 0 && word[at - 1] == '$')) continue;
      const std::string path = word.substr(start, end - start);
      if (std::ranges::any_of(files,
                              [&](const auto& known) { return known.file().path() == path; }))
        continue;
      const ConfigFile& added = files.emplace_back(path);
      const auto has_same_copy = [&](const auto& other) {
        return other.copy_in("") == added.copy_in("");
      };
      if (std::ranges::count_if(files, has_same_copy) > 1)
        throw UsageError("two config files are named {}; rename one",
                         Path(path).filename().string());
    }
  }
  return files;
}

}  // namespace inspan

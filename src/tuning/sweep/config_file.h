#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/yaml/yaml.h"
#include "tuning/search/declaration.h"

namespace inspan {

// A YAML or JSON file that a command names as {config:FILE}, and of which each trial gets a copy
// with its own values. It is read once, so later edits reach no trial.
class ConfigFile {
 public:
  // Throws a UsageError with the line of a fault.
  explicit ConfigFile(const std::string& path);

  std::string placeholder() const { return "{config:" + file_.path().string() + "}"; }
  const YamlFile& file() const { return file_; }
  // The ranges that stand in it, each named by its keys with dots between them.
  const std::vector<Declaration>& ranges() const { return ranges_; }
  std::vector<std::string> keys() const;
  bool has_key(const std::string& name) const { return places_.contains(name); }
  bool uses_trial_folder() const;

  Path copy_in(const Path& trial_folder) const;
  void write_copy(const Path& trial_folder, std::span<const Setting> settings) const;

 private:
  struct Place {
    std::size_t origin = 0;
    bool is_alias = false;
  };

  void survey(const YamlNode& node, const std::string& name);
  void fill(YamlNode& node, const std::string& name, const Path& trial_folder,
            std::span<const Setting> settings) const;

  YamlFile file_;
  std::vector<Declaration> ranges_;
  std::map<std::string, Place> places_;
  bool names_neighbour_ = false;  // a file, by a path from its own folder
};

// Those that the words of a command name, each once.
std::vector<ConfigFile> config_files_in(std::span<const std::string> words);

}  // namespace inspan

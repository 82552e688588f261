#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"

namespace inspan {

// A value in a YAML or JSON file, with aliases and merges resolved.
struct YamlNode {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string text;
  bool quoted = false;
  int line = 0;
  std::string key;                 // in its parent, if that is a map
  std::vector<YamlNode> children;  // in the file's order
  // What it takes to write the value again.
  std::string tag;  // such as "!include", or empty
  bool has_quoted_key = false;
  std::size_t origin = 0;  // the same for a value and its aliases
  bool is_alias = false;   // or inside one

  const YamlNode* find(std::string_view name) const;
  // As Python would load it, except that 1e-5 is a number.
  Json to_json() const;
};

// A file that a user wrote, which every complaint points into.
class YamlFile {
 public:
  // Throws a UsageError for bad syntax, a key that is there twice, and past the limits on size,
  // nesting and aliases.
  explicit YamlFile(Path path);
  // For text that is in no file. `name` stands for the file and the line in complaints.
  YamlFile(const std::string& name, const std::string& text);

  const YamlNode& root() const { return root_; }
  const Path& path() const { return path_; }
  const std::string& content() const { return content_; }

  // "sweep.yaml:12: TEXT".
  std::string at(const YamlNode& node, std::string_view text) const;
  [[noreturn]] void fail(const YamlNode& node, std::string_view fault) const;

  // These fail unless the node is what they say.
  // With `warn`, only a key that looks like a misspelt one fails.
  void require_keys(const YamlNode& map, std::string_view known, const Notify& warn = {}) const;
  std::string text(const YamlNode& node) const;
  std::string word(const YamlNode& node, std::string_view known) const;
  double number(const YamlNode& node) const;
  std::size_t count(const YamlNode& node) const;

 private:
  Path path_;
  bool has_lines_ = true;
  std::string content_;
  YamlNode root_;
};

}  // namespace inspan

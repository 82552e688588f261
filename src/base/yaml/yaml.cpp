#include "base/yaml/yaml.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"
#include "base/yaml/yaml_parser.h"

namespace inspan {
namespace {

constexpr Bytes largest_file = 256 * kibibyte;

std::vector<std::string> words_of(std::string_view known) {
  const auto words = split(known, ' ');
  return {words.begin(), words.end()};
}

std::string hint(std::string_view typed, std::string_view known) {
  const std::string close = suggestion(typed, words_of(known));
  return close.empty() ? "; use one of " + join(words_of(known), ", ") : close;
}

std::string shown(const YamlNode& node) {
  if (node.kind == YamlNode::Kind::scalar) return '"' + shorten(printable(node.text), 60) + '"';
  if (node.kind == YamlNode::Kind::null) return "nothing";
  return node.kind == YamlNode::Kind::list ? "a list" : "keys and values";
}

}  // namespace

const YamlNode* YamlNode::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &YamlNode::key);
  return kind == Kind::map && found != children.end() ? &*found : nullptr;
}

Json YamlNode::to_json() const {
  if (kind == Kind::null) return nullptr;
  if (kind != Kind::scalar) {
    Json all = kind == Kind::map ? Json::object() : Json::array();
    for (const auto& child : children)
      (kind == Kind::map ? all[child.key] : all.emplace_back()) = child.to_json();
    return all;
  }
  if (quoted) return text;
  if (is_one_of(text, "true True TRUE yes Yes YES on On ON")) return true;
  if (is_one_of(text, "false False FALSE no No NO off Off OFF")) return false;
  const std::string digits = text.starts_with('_') ? text : replace_all(text, "_", "");
  if (const auto integer = parse_integer(digits)) return *integer;
  // Too large for us, so it is passed on as it is.
  if (std::ranges::all_of(digits, is_digit)) return text;
  const auto real = parse_real(digits);
  return real && std::isfinite(*real) ? Json(*real) : Json(text);
}

YamlFile::YamlFile(Path path) : path_(std::move(path)) {
  const Fd file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw UsageError("cannot read {}: {}", path_.string(), errno_text());
  errno = 0;
  const auto content = read_all(file.get(), largest_file);
  if (!content && errno != 0) throw UsageError("cannot read {}: {}", path_.string(), errno_text());
  if (!content)
    throw UsageError("{} is larger than the limit of {} KiB", path_.string(),
                     largest_file / kibibyte);
  root_ = parse_yaml(content_ = *content, path_.string());
}

YamlFile::YamlFile(const std::string& name, const std::string& text)
    : path_(name), has_lines_(false), content_(text), root_(parse_yaml(text, name)) {}

std::string YamlFile::at(const YamlNode& node, std::string_view text) const {
  if (!has_lines_) return fmt::format("{}: {}", path_.string(), text);
  return fmt::format("{}:{}: {}", path_.string(), std::max(node.line, 1), text);
}

void YamlFile::fail(const YamlNode& node, std::string_view fault) const {
  throw UsageError("{}", at(node, fault));
}

void YamlFile::require_keys(const YamlNode& map, std::string_view known, const Notify& warn) const {
  if (map.kind != YamlNode::Kind::map) {
    fail(map, fmt::format("{} needs keys such as \"{}:\" (got {})",
                          map.key.empty() ? "the file" : '"' + map.key + '"',
                          split(known, ' ').front(), shown(map)));
  }
  for (const auto& child : map.children) {
    if (is_one_of(child.key, known)) continue;
    const std::string fault = fmt::format("unknown key \"{}\"{}", shorten(printable(child.key), 60),
                                          map.key.empty() ? "" : " in \"" + map.key + '"');
    if (!warn || !suggestion(child.key, known).empty()) fail(child, fault + hint(child.key, known));
    warn(at(child, fault + ", which is not used"));
  }
}

std::string YamlFile::text(const YamlNode& node) const {
  if (node.kind == YamlNode::Kind::scalar) return node.text;
  fail(node, fmt::format("{} must be text (got {})",
                         node.key.empty() ? "this" : '"' + node.key + '"', shown(node)));
}

std::string YamlFile::word(const YamlNode& node, std::string_view known) const {
  std::string found = lowercase(trim(text(node)));
  if (is_one_of(found, known)) return found;
  fail(node, fmt::format("\"{}\" cannot be {}{}", node.key, shown(node), hint(found, known)));
}

double YamlFile::number(const YamlNode& node) const {
  const Json value =
      YamlNode{.kind = YamlNode::Kind::scalar, .text = std::string(trim(node.text))}.to_json();
  if (value.is_number()) return value;
  fail(node, fmt::format("\"{}\" must be a finite number (got {})", node.key, shown(node)));
}

std::size_t YamlFile::count(const YamlNode& node) const {
  const double value = number(node);
  if (value >= 1 && value <= 1e9 && value == std::floor(value))
    return static_cast<std::size_t>(value);
  fail(node, fmt::format("\"{}\" must be a count of 1 or more (got {})", node.key, shown(node)));
}

}  // namespace inspan

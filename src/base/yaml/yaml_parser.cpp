#include "base/yaml/yaml_parser.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"

namespace inspan {
namespace {

constexpr std::size_t deepest = 32;
// With aliases written out, and anchors counted twice.
constexpr std::size_t most_values = 100'000;
constexpr Bytes most_text = 4 * mebibyte;

// yaml-cpp's own tree shares what aliases name, so that walking it can take for ever, and it
// keeps keys that are there twice.
class TreeBuilder : public YAML::EventHandler {
 public:
  YamlNode take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.line = mark.line + 1}, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!is_utf8(text) || contains(text, {"\0", 1}))
      fail(mark.line + 1, "this is not UTF-8 text; save the file as UTF-8");
    add({.kind = YamlNode::Kind::scalar,
         .text = text,
         .quoted = tag == "!" || tag.ends_with(":str"),
         .line = mark.line + 1},
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto named = anchors_.find(anchor);
    if (named == anchors_.end()) fail(mark.line + 1, "an alias is inside what it names");
    charge(named->second, open_.size(), mark.line + 1);
    YamlNode copy = named->second;
    copy.line = mark.line + 1;
    add(std::move(copy), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;  // a map's children are keys and values in turn until it is closed
    YAML::anchor_t anchor;
  };

  [[noreturn]] static void fail(int line, const std::string& fault) {
    YAML::Mark mark;
    mark.line = line - 1;
    throw YAML::ParserException(mark, fault);
  }

  void spend(const YamlNode& node, std::size_t depth, int line) {
    if (depth > deepest)
      fail(line, fmt::format("this is nested deeper than the limit of {}", deepest));
    text_ += node.text.size() + node.key.size();
    if (++values_ <= most_values && text_ <= most_text) return;
    fail(line,
         fmt::format(
             "with its aliases written out, the file is past the limit of {} values or {} MiB",
             most_values, most_text / mebibyte));
  }

  void charge(const YamlNode& node, std::size_t depth, int line) {
    spend(node, depth, line);
    for (const auto& child : node.children) charge(child, depth + 1, line);
  }

  void open(YamlNode::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({.node = {.kind = kind, .line = mark.line + 1}, .anchor = anchor});
    spend({}, open_.size(), mark.line + 1);
  }

  void close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    if (node.kind == YamlNode::Kind::map) node.children = pair_up(std::move(node.children));
    add(std::move(node), anchor);
  }

  static std::vector<YamlNode> pair_up(std::vector<YamlNode> flat) {
    std::vector<YamlNode> entries;
    std::vector<YamlNode> merged;
    std::set<std::string> keys;
    for (std::size_t i = 0; i + 1 < flat.size(); i += 2) {
      const YamlNode& key = flat[i];
      YamlNode& value = flat[i + 1];
      if (key.kind != YamlNode::Kind::scalar)
        fail(key.line, "a key must be a plain word; put a value with braces in quotes");
      if (key.text == "<<" && !key.quoted) {
        for (const auto& source :
             value.kind == YamlNode::Kind::list ? value.children : std::vector{value}) {
          if (source.kind != YamlNode::Kind::map)
            fail(key.line, "\"<<\" can only merge keys and values");
          merged.insert(merged.end(), source.children.begin(), source.children.end());
        }
        continue;
      }
      if (!keys.insert(key.text).second)
        fail(key.line, fmt::format("\"{}\" is there twice", shorten(printable(key.text), 60)));
      value.key = key.text;
      value.line = key.line;
      entries.push_back(std::move(value));
    }
    for (auto& entry : merged) {
      if (keys.insert(entry.key).second) entries.push_back(std::move(entry));
    }
    return entries;
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (node.children.empty()) spend(node, open_.size(), node.line);
    if (anchor != YAML::NullAnchor) {
      charge(node, 0, node.line);
      anchors_[anchor] = node;
    }
    (open_.empty() ? root_ : open_.back().node.children.emplace_back()) = std::move(node);
  }

  YamlNode root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  std::size_t values_ = 0;
  Bytes text_ = 0;
};

// For what is hard to see in an editor, or comes along when a file is pasted.
std::string_view advice_for(const std::string& text, int line) {
  const auto lines = split(text, '\n');
  const auto any_so_far = [&](auto has_fault) {
    return std::ranges::any_of(
        std::span(lines).first(std::min<std::size_t>(std::max(line, 0) + 1, lines.size())),
        has_fault);
  };
  if (any_so_far([](std::string_view l) { return l.starts_with("```"); }))
    return "; remove the lines with ```";
  if (any_so_far([](std::string_view l) { return trim(l).starts_with("//"); }))
    return "; a comment starts with #, not //";
  if (any_so_far([](std::string_view l) { return contains(l, "\u00a0"); }))
    return "; replace the non-breaking space here or above";
  const auto has_tab = [](std::string_view l) {
    return contains(l.substr(0, l.find_first_not_of(" \t")), "\t");
  };
  return any_so_far(has_tab) && !trim(text).starts_with('{') ? "; indent with spaces, not tabs"
                                                             : "";
}

// JSON escapes a character such as an emoji in two halves, which yaml-cpp refuses.
std::string with_whole_characters(std::string text) {
  constexpr std::size_t length = 12;
  if (!trim(text).ends_with('}')) return text;
  for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    if (lowercase(text.substr(at, 3)) != "\\ud") continue;
    const Json character = parse_json('"' + text.substr(at, length) + '"');
    if (character.is_string() && character.get<std::string>().size() == 4)
      text.replace(at, length, character.get<std::string>());
  }
  return text;
}

}  // namespace

YamlNode parse_yaml(const std::string& text, const std::string& name) {
  // yaml-cpp converts UTF-16 itself, but does not take a lone carriage return for a line's end.
  const bool is_wide = contains(text.substr(0, 4), {"\0", 1});
  std::istringstream stream(
      is_wide ? text
              : with_whole_characters(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n")));
  try {
    YAML::Parser parser(stream);
    TreeBuilder first;
    TreeBuilder second;
    parser.HandleNextDocument(first);
    parser.HandleNextDocument(second);
    if (const YamlNode more = second.take_root(); more.kind != YamlNode::Kind::null) {
      throw UsageError("{}:{}: a second document starts here, but a file holds one sweep", name,
                       more.line);
    }
    return first.take_root();
  } catch (const YAML::Exception& error) {
    throw UsageError("{}:{}: {}{}", name, std::max(error.mark.line + 1, 1), printable(error.msg),
                     advice_for(text, error.mark.line));
  }
}

}  // namespace inspan

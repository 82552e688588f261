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

[[noreturn]] void fail(int line, const std::string& fault) {
  YAML::Mark mark;
  mark.line = line - 1;
  throw YAML::Exception(mark, fault);
}

// yaml-cpp says "?" or "!" where there is none.
std::string own_tag(const std::string& tag) {
  return tag.size() > 1 ? tag : "";
}

void mark_as_alias(YamlNode& node) {
  node.is_alias = true;
  std::ranges::for_each(node.children, mark_as_alias);
}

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
         .line = mark.line + 1,
         .tag = own_tag(tag)},
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto named = anchors_.find(anchor);
    if (named == anchors_.end()) fail(mark.line + 1, "an alias is inside what it names");
    charge(named->second, open_.size(), mark.line + 1);
    YamlNode copy = named->second;
    copy.line = mark.line + 1;
    mark_as_alias(copy);
    add(std::move(copy), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::map, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;  // a map's children are keys and values in turn until it is closed
    YAML::anchor_t anchor;
  };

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

  void open(YamlNode::Kind kind, const YAML::Mark& mark, const std::string& tag,
            YAML::anchor_t anchor) {
    open_.push_back(
        {.node = {.kind = kind, .line = mark.line + 1, .tag = own_tag(tag)}, .anchor = anchor});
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
      value.has_quoted_key = key.quoted;
      value.line = key.line;
      entries.push_back(std::move(value));
    }
    for (auto& entry : merged) {
      if (keys.insert(entry.key).second) entries.push_back(std::move(entry));
    }
    return entries;
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (!node.is_alias) node.origin = ++origins_;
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
  std::size_t origins_ = 0;
  std::size_t values_ = 0;
  Bytes text_ = 0;
};

// Builds the same tree from JSON. yaml-cpp reads most JSON too, but not an emoji that is escaped in
// two halves, as Python writes it.
class JsonEvents : public Json::json_sax_t {
 public:
  JsonEvents(TreeBuilder& tree, std::istringstream& stream) : tree_(tree), stream_(stream) {}

  bool null() override {
    tree_.OnNull(mark(), YAML::NullAnchor);
    return true;
  }
  bool boolean(bool value) override { return scalar(value ? "true" : "false", "?"); }
  bool number_integer(std::int64_t value) override { return scalar(std::to_string(value), "?"); }
  bool number_unsigned(std::uint64_t value) override { return scalar(std::to_string(value), "?"); }
  bool number_float(double /*value*/, const std::string& text) override {
    return scalar(text, "?");
  }
  bool string(std::string& text) override { return scalar(text, "!"); }
  bool key(std::string& text) override { return scalar(text, "!"); }
  bool start_object(std::size_t /*size*/) override {
    tree_.OnMapStart(mark(), "", YAML::NullAnchor, {});
    return true;
  }
  bool start_array(std::size_t /*size*/) override {
    tree_.OnSequenceStart(mark(), "", YAML::NullAnchor, {});
    return true;
  }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    tree_.OnSequenceEnd();
    return true;
  }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool scalar(const std::string& text, const char* tag) {
    tree_.OnScalar(mark(), tag, YAML::NullAnchor, text);
    return true;
  }

  // The library gives no positions, so they come from how far it has read. It reads one character
  // past a number.
  YAML::Mark mark() {
    const auto read = static_cast<int>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; mark_.pos + 1 < read; ++mark_.pos) mark_.line += stream_.view()[mark_.pos] == '\n';
    return mark_;
  }

  TreeBuilder& tree_;
  std::istringstream& stream_;
  YAML::Mark mark_;
};

YamlNode read_json(const std::string& text) {
  std::istringstream stream(text);
  TreeBuilder tree;
  JsonEvents events(tree, stream);
  Json::sax_parse(stream, &events);
  return tree.take_root();
}

// For JSON that only a YAML parser accepts, such as with a comment: yaml-cpp refuses an emoji that
// is escaped in two halves.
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

YamlNode read_yaml(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  TreeBuilder first;
  TreeBuilder second;
  parser.HandleNextDocument(first);
  parser.HandleNextDocument(second);
  if (const YamlNode more = second.take_root(); more.kind != YamlNode::Kind::null)
    fail(more.line, "a second document starts here, but the file may have only one");
  return first.take_root();
}

}  // namespace

YamlNode parse_yaml(const std::string& text, const std::string& name) {
  try {
    // yaml-cpp decodes UTF-16 itself.
    if (contains(text, {"\0", 1})) return read_yaml(text);
    // Neither library takes a lone carriage return for a line's end.
    const std::string lines = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
    return Json::accept(lines) ? read_json(lines) : read_yaml(with_whole_characters(lines));
  } catch (const YAML::ParserException& error) {
    throw UsageError(
        "{}:{}: {}\nif the line looks right: indent with spaces, not tabs; replace any "
        "non-breaking space;\nstart a comment with #, not //; and remove the lines with ```",
        name, std::max(error.mark.line + 1, 1), printable(error.msg));
  } catch (const YAML::Exception& error) {
    throw UsageError("{}:{}: {}", name, std::max(error.mark.line + 1, 1), printable(error.msg));
  }
}

}  // namespace inspan

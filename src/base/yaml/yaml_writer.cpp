#include "base/yaml/yaml_writer.h"

#include <yaml-cpp/emitter.h>

#include "base/text.h"

namespace inspan {
namespace {

void emit(const YamlNode& node, YAML::Emitter& out) {
  if (node.tag.starts_with('!')) {
    out << YAML::LocalTag(node.tag.substr(1));
  } else if (!node.tag.empty()) {
    out << YAML::VerbatimTag(node.tag);
  }
  if (node.kind == YamlNode::Kind::null) {
    out << YAML::Null;
  } else if (node.kind == YamlNode::Kind::scalar) {
    out << (node.quoted ? YAML::DoubleQuoted : YAML::Auto) << node.text;
  } else {
    const bool is_map = node.kind == YamlNode::Kind::map;
    if (node.children.empty()) out << YAML::Flow;
    out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
    for (const auto& child : node.children) {
      if (is_map) out << (child.has_quoted_key ? YAML::DoubleQuoted : YAML::Auto) << child.key;
      emit(child, out);
    }
    out << (is_map ? YAML::EndMap : YAML::EndSeq);
  }
}

std::string json_text(const YamlNode& node, const std::string& indent) {
  if (node.kind == YamlNode::Kind::null) return "null";
  if (node.kind == YamlNode::Kind::scalar) return node.quoted ? dump_json(node.text) : node.text;
  const bool is_map = node.kind == YamlNode::Kind::map;
  const std::string deeper = indent + "  ";
  std::vector<std::string> entries;
  for (const auto& child : node.children) {
    entries.push_back(deeper + (is_map ? dump_json(child.key) + ": " : "") +
                      json_text(child, deeper));
  }
  const std::string body = entries.empty() ? "" : join(entries, ",") + indent;
  return is_map ? "{" + body + "}" : "[" + body + "]";
}

}  // namespace

YamlNode to_yaml_node(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_string()) return {.kind = YamlNode::Kind::scalar, .text = value, .quoted = true};
  if (!value.is_structured()) {
    const std::string text = dump_json(value);
    const bool lacks_point = value.is_number_float() && !contains(text, ".");
    return {.kind = YamlNode::Kind::scalar,
            .text = lacks_point ? replace_all(text, "e", ".0e") : text};
  }
  YamlNode node{.kind = value.is_object() ? YamlNode::Kind::map : YamlNode::Kind::list};
  for (const auto& [key, each] : value.items()) {
    YamlNode& child = node.children.emplace_back(to_yaml_node(each));
    child.key = key;
    child.has_quoted_key = true;
  }
  return node;
}

std::string write_yaml(const YamlNode& root) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(root, out);
  if (!out.good()) throw Error("cannot write YAML: {}", out.GetLastError());
  return std::string(out.c_str()) + "\n";
}

std::string write_json(const YamlNode& root) {
  return json_text(root, "\n") + "\n";
}

}  // namespace inspan

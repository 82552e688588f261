#include "recipes/squad/tokenizer_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/messages.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "squad/json_file.h"

namespace inspan {
namespace {

constexpr std::array<std::pair<const char*, std::string SpecialTokens::*>, 5> special_keys{
    {{"unk_token", &SpecialTokens::unknown},
     {"cls_token", &SpecialTokens::first},
     {"sep_token", &SpecialTokens::separator},
     {"pad_token", &SpecialTokens::padding},
     {"mask_token", &SpecialTokens::mask}}};

// What the files say, under the keys of tokenizer_config.json.
struct TokenizerParts {
  Json settings = Json::object();
  std::vector<std::string> vocabulary;
  std::vector<std::string> added;  // tokens that are matched before the text is cut into words
};

void take_vocabulary(const LargeJson& model, TokenizerParts& parts) {
  const LargeJson& ids = field_of(model, "vocab");
  if (field_of(model, "continuing_subword_prefix") != "##" || !ids.is_object())
    throw Error("its tokenizer.json has no vocabulary of WordPiece");
  for (const auto& [token, id] : ids.items()) {
    // A token that the vocabulary had twice leaves a gap.
    if (!id.is_number_unsigned() || id >= 2 * ids.size() || contains(token, "\n"))
      throw Error("the token \"{}\" cannot have the id {}", token, id.dump());
    const auto place = id.get<std::size_t>();
    parts.vocabulary.resize(std::max(parts.vocabulary.size(), place + 1));
    parts.vocabulary[place] = token;
  }
}

void take_tokenizer_json(const LargeJson& whole, TokenizerParts& parts) {
  for (const auto& [part, kind] : {std::pair("model", "WordPiece"),
                                   {"normalizer", "BertNormalizer"},
                                   {"pre_tokenizer", "BertPreTokenizer"}}) {
    const LargeJson& type = field_of(field_of(whole, part), "type");
    // The oldest files do not name the model's.
    if (type.is_null() ? field_of(whole, part).is_null() : type != kind)
      throw Error("its {} is {}, and only {} is supported", part, type.dump(), kind);
  }
  if (parts.vocabulary.empty()) take_vocabulary(field_of(whole, "model"), parts);
  for (const auto& token : field_of(whole, "added_tokens")) {
    if (const LargeJson& content = field_of(token, "content"); content.is_string())
      parts.added.push_back(content.get<std::string>());
  }
  for (const auto& [theirs, key] : {std::pair("lowercase", "do_lower_case"),
                                    {"strip_accents", "strip_accents"},
                                    {"handle_chinese_chars", "tokenize_chinese_chars"}}) {
    const LargeJson& value = field_of(field_of(whole, "normalizer"), theirs);
    if (value.is_boolean() && !parts.settings.contains(key)) parts.settings[key] = value == true;
  }
}

std::string token_in(const Json& value, const std::string& otherwise) {
  const Json text = value.is_object() ? value.value("content", Json()) : value;
  return text.is_string() ? text.get<std::string>() : otherwise;
}

TokenizerParts read_tokenizer_parts(const std::string& source, Downloads downloads) {
  TokenizerParts parts;
  const auto find = [&](const char* name, Downloads may) {
    return find_model_part(source, name, may);
  };
  const Downloads quietly = downloads == Downloads::none ? downloads : Downloads::if_it_has_one;
  if (const auto file = find("tokenizer_config.json", quietly))
    parts.settings = read_json_object(*file);
  if (const auto file = find("vocab.txt", quietly)) {
    const std::string text = read_whole_file(*file).value_or("");
    if (!is_utf8(text)) throw Error("its vocab.txt is not UTF-8");
    parts.vocabulary = vocabulary_in(text);
  }
  if (const auto file = find("tokenizer.json", parts.vocabulary.empty() ? downloads : quietly)) {
    read_json_values(*file, [&](const LargeJson& whole, std::size_t /*line*/) {
      take_tokenizer_json(whole, parts);
    });
  }
  if (parts.vocabulary.empty()) throw Error("it has no vocab.txt and no tokenizer.json");
  for (const auto& token : parts.settings.value("added_tokens_decoder", Json()))
    parts.added.push_back(token_in(token, ""));
  if (const auto file = find("added_tokens.json", Downloads::none)) {
    const Json added = read_json_object(*file);
    for (const auto& [token, id] : added.items()) parts.added.push_back(token);
  }
  return parts;
}

WordRules rules_in(const TokenizerParts& parts) {
  const auto flag = [&](const char* key, bool otherwise) {
    const Json value = parts.settings.value(key, Json());
    if (!value.is_null() && !value.is_boolean())
      throw Error("its \"{}\" must be true or false (got {})", key, dump_json(value));
    return value.is_null() ? otherwise : value.get<bool>();
  };
  const auto is_capitalised = [](const std::string& token) {
    return token.size() > 1 && token[0] >= 'A' && token[0] <= 'Z';
  };
  const bool lowercase =
      flag("do_lower_case", std::ranges::none_of(parts.vocabulary, is_capitalised));
  return {.lowercase = lowercase,
          .strip_accents = flag("strip_accents", lowercase),
          .split_chinese = flag("tokenize_chinese_chars", true)};
}

void check_tokenizer_class(const Json& settings) {
  const std::string name = token_in(settings.value("tokenizer_class", Json()), "BertTokenizer");
  if (is_one_of(replace_all(name, "Fast", ""),
                "BertTokenizer DistilBertTokenizer ElectraTokenizer PreTrainedTokenizer "
                "TokenizersBackend"))
    return;
  throw Error("its tokenizer is {}, and only BERT's WordPiece is supported", name);
}

}  // namespace

WordPiece load_tokenizer(const std::string& source, const Json& model_config, Downloads downloads) {
  try {
    check_tokenizer_class(model_config);
    TokenizerParts parts = read_tokenizer_parts(source, downloads);
    check_tokenizer_class(parts.settings);
    SpecialTokens special;
    for (const auto& [key, token] : special_keys) {
      special.*token = token_in(parts.settings.value(key, Json()), special.*token);
      std::erase(parts.added, special.*token);
    }
    if (!parts.added.empty())
      throw Error("it has added tokens, such as {}, which are not supported", parts.added.front());
    const WordRules rules = rules_in(parts);
    if (is_hub_name(source) && downloads != Downloads::none && parts.settings.empty()) {
      print_warning(
          fmt::format("{} has no tokenizer_config.json, or its download has failed; by its "
                      "vocabulary, it is {}",
                      source, rules.lowercase ? "uncased" : "cased"));
    }
    return {std::move(parts.vocabulary), rules, special};
  } catch (const Error& error) {
    throw UsageError("cannot use {}: {}", source, error.what());
  }
}

void save_tokenizer(const WordPiece& tokenizer, const BertConfig& config, const RunFolder& out) {
  Json settings{{"tokenizer_class", config.is_distilled ? "DistilBertTokenizer" : "BertTokenizer"},
                {"do_lower_case", tokenizer.rules().lowercase},
                {"strip_accents", tokenizer.rules().strip_accents},
                {"tokenize_chinese_chars", tokenizer.rules().split_chinese},
                {"model_max_length", config.positions}};
  for (const auto& [key, token] : special_keys) settings[key] = tokenizer.special().*token;
  replace_file(out.path() / "vocab.txt", join(tokenizer.vocabulary(), "\n") + "\n",
               Durability::on_disk);
  out.write("tokenizer_config.json", settings);
}

}  // namespace inspan

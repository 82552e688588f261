#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/words.h"

namespace inspan {

struct Token {
  std::int32_t id = 0;
  Span origin;
};

struct SpecialTokens {
  std::string unknown = "[UNK]";
  std::string first = "[CLS]";
  std::string separator = "[SEP]";
  std::string padding = "[PAD]";
  std::string mask = "[MASK]";
};

// BERT's tokenizer.
class WordPiece {
 public:
  // A token's id is its place. Throws if a special token other than the mask is not among them.
  WordPiece(std::vector<std::string> vocabulary, const WordRules& rules,
            SpecialTokens special = {});
  WordPiece(WordPiece&&) = default;
  WordPiece(const WordPiece&) = delete;

  // It adds no special tokens, but knows those that the text spells out.
  std::vector<Token> encode(std::string_view text) const;

  std::int32_t id_of(std::string_view token) const;
  const std::vector<std::string>& vocabulary() const { return vocabulary_; }
  const WordRules& rules() const { return rules_; }
  const SpecialTokens& special() const { return special_; }

 private:
  void add_pieces(const Word& word, std::vector<Token>& tokens) const;

  std::vector<std::string> vocabulary_;
  WordRules rules_;
  SpecialTokens special_;
  // These point into the vocabulary.
  std::unordered_map<std::string_view, std::int32_t> starts_;
  std::unordered_map<std::string_view, std::int32_t> continuations_;  // without their ##
  std::vector<std::string_view> spelt_out_;
  std::int32_t unknown_ = 0;
};

// The tokens of a vocab.txt, which has one a line.
std::vector<std::string> vocabulary_in(std::string_view text);

}  // namespace inspan

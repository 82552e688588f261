#include "text/word_piece.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inspan {

WordPiece::WordPiece(std::vector<std::string> vocabulary, const WordRules& rules,
                     SpecialTokens special)
    : vocabulary_(std::move(vocabulary)), rules_(rules), special_(std::move(special)) {
  for (std::int32_t id = 0; id < std::ssize(vocabulary_); ++id) {
    const std::string_view token = vocabulary_[id];
    starts_[token] = id;
    if (token.starts_with("##")) continuations_[token.substr(2)] = id;
  }
  unknown_ = id_of(special_.unknown);
  for (const auto* token : {&special_.unknown, &special_.first, &special_.separator,
                            &special_.padding, &special_.mask}) {
    if (token == &special_.mask && !starts_.contains(*token)) continue;
    if (token->empty()) throw Error("a special token is empty");
    spelt_out_.emplace_back(vocabulary_[id_of(*token)]);
  }
}

std::int32_t WordPiece::id_of(std::string_view token) const {
  const auto found = starts_.find(token);
  if (found == starts_.end()) throw Error("the vocabulary has no {}", token);
  return found->second;
}

std::vector<Token> WordPiece::encode(std::string_view text) const {
  std::vector<Token> tokens;
  const std::function<void(const Word&)> take = [&](const Word& word) { add_pieces(word, tokens); };
  std::vector<Token> special;
  for (const auto token : spelt_out_) {
    for (auto at = text.find(token); at != std::string_view::npos; at = text.find(token, at + 1)) {
      special.push_back(
          {id_of(token),
           {static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(at + token.size())}});
    }
  }
  std::ranges::sort(special, {}, [](const Token& token) { return token.origin.begin; });
  std::uint32_t done = 0;
  for (const Token& token : special) {
    if (token.origin.begin < done) continue;
    for_each_word(text, {done, token.origin.begin}, rules_, take);
    tokens.push_back(token);
    done = token.origin.end;
  }
  for_each_word(text, {done, static_cast<std::uint32_t>(text.size())}, rules_, take);
  return tokens;
}

// Each piece is the longest that fits. A word with a part that none fits is unknown as a whole.
void WordPiece::add_pieces(const Word& word, std::vector<Token>& tokens) const {
  constexpr std::size_t longest_word = 100;
  const auto& letters = word.letters;
  const auto spelling = [&](std::size_t first, std::size_t end) {
    const std::size_t stop = end == letters.size() ? word.text.size() : letters[end].at;
    return std::string_view(word.text).substr(letters[first].at, stop - letters[first].at);
  };
  const std::size_t before = tokens.size();
  std::size_t first = 0;
  for (std::size_t end = letters.size(); end > first && letters.size() <= longest_word;) {
    const auto& pieces = first == 0 ? starts_ : continuations_;
    const auto found = pieces.find(spelling(first, end));
    if (found == pieces.end()) {
      --end;
      continue;
    }
    tokens.push_back({found->second, {letters[first].origin.begin, letters[end - 1].origin.end}});
    first = std::exchange(end, letters.size());
  }
  if (first == letters.size()) return;
  tokens.resize(before);
  tokens.push_back({unknown_, {letters.front().origin.begin, letters.back().origin.end}});
}

std::vector<std::string> vocabulary_in(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::vector<std::string> tokens;
  for (const auto line : split(text, '\n')) tokens.emplace_back(trim(line));
  return tokens;
}

}  // namespace inspan

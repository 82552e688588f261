#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

// Bytes of a text.
struct Span {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  std::string_view in(std::string_view text) const { return text.substr(begin, end - begin); }
};

struct WordRules {
  bool lowercase = true;
  bool strip_accents = true;
  bool split_chinese = true;  // each character is a word
};

// A word as the vocabulary would spell it.
struct Word {
  struct Letter {
    std::uint32_t at;  // in `text`
    Span origin;
  };

  std::string text;
  std::vector<Letter> letters;
};

// Cuts that part of `text` at spaces and around punctuation, as BERT does. Control characters are
// left out.
void for_each_word(std::string_view text, Span part, const WordRules& rules,
                   const std::function<void(const Word&)>& take);

}  // namespace inspan

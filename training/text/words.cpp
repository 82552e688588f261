#include "text/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "text/unicode.h"

namespace inspan {
namespace {

// The ranges of Hugging Face's tokenizers, whose sixth starts 256 after Unicode's block does.
bool is_chinese(char32_t character) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> ranges{{{0x3400, 0x4DBF},
                                                                 {0x4E00, 0x9FFF},
                                                                 {0xF900, 0xFAFF},
                                                                 {0x20000, 0x2A6DF},
                                                                 {0x2A700, 0x2B81F},
                                                                 {0x2B920, 0x2CEAF},
                                                                 {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(ranges, [=](const auto& range) {
    return character >= range.first && character <= range.second;
  });
}

bool is_left_out(char32_t character) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return character == 0xFFFD || category == UTF8PROC_CATEGORY_CC ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO;
}

bool is_punctuation(char32_t character) {
  if (character < 0x80) return is_ascii_punctuation(character);
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

class WordCutter {
 public:
  WordCutter(const WordRules& rules, const std::function<void(const Word&)>& take)
      : rules_(rules), take_(take) {}

  void add(char32_t character, Span origin) {
    if (character == ' ' || character == '\t' || character == '\n' || character == '\r')
      return end_word();
    if (character > ' ' && character < 0x7F) {
      const bool is_lowered = rules_.lowercase && character >= 'A' && character <= 'Z';
      return add_letter(is_lowered ? character + ('a' - 'A') : character, origin);
    }
    if (is_left_out(character)) return;
    if (is_separator(character)) return end_word();
    const bool stands_alone = rules_.split_chinese && is_chinese(character);
    if (stands_alone) end_word();
    add_without_accents(character, origin);
    if (stands_alone) end_word();
  }

  void end_word() {
    if (word_.text.empty()) return;
    take_(word_);
    word_.text.clear();
    word_.letters.clear();
  }

 private:
  void add_without_accents(char32_t character, Span origin) {
    if (!rules_.strip_accents) return add_in_case(character, origin);
    std::array<utf8proc_int32_t, 4> parts{};  // no canonical decomposition is longer
    const auto count =
        utf8proc_decompose_char(static_cast<utf8proc_int32_t>(character), parts.data(),
                                parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (const char32_t part : std::span(parts).first(std::clamp<std::size_t>(count, 0, 4))) {
      if (!is_accent(part)) add_in_case(part, origin);
    }
  }

  void add_in_case(char32_t character, Span origin) {
    if (!rules_.lowercase) return add_letter(character, origin);
    for (const char32_t small : lowercase_of(character)) add_letter(small, origin);
  }

  void add_letter(char32_t character, Span origin) {
    const bool stands_alone = is_punctuation(character);
    if (stands_alone) end_word();
    word_.letters.push_back({static_cast<std::uint32_t>(word_.text.size()), origin});
    append_character(word_.text, character);
    if (stands_alone) end_word();
  }

  const WordRules& rules_;
  const std::function<void(const Word&)>& take_;
  Word word_;
};

}  // namespace

void for_each_word(std::string_view text, Span part, const WordRules& rules,
                   const std::function<void(const Word&)>& take) {
  WordCutter cutter(rules, take);
  for (std::size_t at = part.begin; at < part.end;) {
    const auto begin = static_cast<std::uint32_t>(at);
    const char32_t character = take_character(text, at);
    cutter.add(character, {begin, static_cast<std::uint32_t>(at)});
  }
  cutter.end_word();
}

}  // namespace inspan

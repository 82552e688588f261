#include "text/unicode.h"

#include <utf8proc.h>

#include <array>

#include "base/text.h"

namespace inspan {
namespace {

bool is_in_categories(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return category >= first && category <= last;
}

}  // namespace

char32_t take_character(std::string_view text, std::size_t& at) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data()) + at;
  if (*bytes < 0x80) return static_cast<unsigned char>(text[at++]);
  utf8proc_int32_t character = 0;
  const auto size =
      utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - at), &character);
  at += size > 0 ? size : 1;
  return size > 0 ? character : 0xFFFD;
}

void append_character(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(character), bytes.data());
  text.append(bytes.begin(), bytes.begin() + size);
}

std::optional<std::size_t> byte_of_character(std::string_view text, std::size_t index) {
  std::size_t at = 0;
  for (; index > 0 && at < text.size(); --index) take_character(text, at);
  return index == 0 ? std::optional(at) : std::nullopt;
}

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); ++count) take_character(text, at);
  return count;
}

std::u32string lowercase_of(char32_t character) {
  // The only one that utf8proc's simple mapping does not cover.
  if (character == U'\u0130') return U"i\u0307";
  return {static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(character)))};
}

bool is_separator(char32_t character) {
  return is_in_categories(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_alphanumeric(char32_t character) {
  return is_in_categories(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
         is_in_categories(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_accent(char32_t character) {
  return is_in_categories(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN);
}

bool is_ascii_punctuation(char32_t character) {
  const auto ascii = static_cast<char>(character);
  return character > ' ' && character < 0x7F && !is_letter(ascii) && !is_digit(ascii);
}

}  // namespace inspan

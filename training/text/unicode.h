#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace inspan {

// Moves `at` past it. A byte that starts no character counts as U+FFFD.
char32_t take_character(std::string_view text, std::size_t& at);
void append_character(std::string& text, char32_t character);

// The byte at which the character with that index starts. Absent beyond the text's end.
std::optional<std::size_t> byte_of_character(std::string_view text, std::size_t index);
std::size_t count_characters(std::string_view text);

// In full, so one character may become two.
std::u32string lowercase_of(char32_t character);

// The categories Z, L with N, and Mn.
bool is_separator(char32_t character);
bool is_alphanumeric(char32_t character);
bool is_accent(char32_t character);
// Includes symbols, such as $ and +.
bool is_ascii_punctuation(char32_t character);

}  // namespace inspan

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
bool contains(std::string_view text, std::string_view part);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Keeps empty pieces: "a,,b" has three.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

// Whether `word` is one of the space-separated `words`.
bool is_one_of(std::string_view word, std::string_view words);

// "1 GPU", "2 GPUs".
std::string count_of(std::size_t count, std::string_view noun);

std::size_t edit_distance(std::string_view a, std::string_view b);

// "; did you mean WORD?" for the known word that is close or starts so, and else nothing.
std::string suggestion(std::string_view typed, std::span<const std::string> known);
// The same for words that are parted by spaces.
std::string suggestion(std::string_view typed, std::string_view known);

// FNV-1a in hexadecimal. Study names are made from it, so it can never change.
std::string stable_hash(std::string_view bytes);

// The words as one line that a shell reads back as the same words.
std::string shell_line(std::span<const std::string> words);
// The words of a line that `shell_line` has made.
std::vector<std::string> shell_words(std::string_view line);

}  // namespace inspan

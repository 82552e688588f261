#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

bool is_utf8(std::string_view text);

// Removes colour, cursor and title sequences.
std::string strip_escapes(std::string_view text);

// Replaces control characters and broken UTF-8 with "?". Text from other users, from jobs and from
// databases passes through here before it reaches a terminal.
std::string printable(std::string_view text);

// Whether `text` is printable as it is, and not blank.
bool is_printable_name(std::string_view text);

// Replaces each character of printable text that is not ASCII with "?".
std::string to_ascii(std::string_view text);

// The columns that printable text takes; East Asian characters and emoji take two.
std::size_t display_width(std::string_view text);

// Cuts printable text to `width` columns, ending in "..." where something was cut.
std::string shorten(std::string_view text, std::size_t width);

// Breaks printable text into lines of at most `width` columns, at spaces where it can.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

// "label: text", safe for a terminal, with later lines indented under the first.
std::string labelled(std::string_view label, std::string_view text);

}  // namespace inspan

#include "base/terminal_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "base/text.h"

namespace inspan {
namespace {

// Removes the first character from `text`, or one byte if that is not valid UTF-8.
std::optional<char32_t> take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  text.remove_prefix(size > 0 ? size : 1);
  return size > 0 ? std::optional<char32_t>(code) : std::nullopt;
}

bool is_control(char32_t code) {
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders;
}

std::size_t width_of(char32_t code) {
  return utf8proc_charwidth(static_cast<utf8proc_int32_t>(code));
}

// `text` starts just after an escape character.
std::size_t sequence_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == ']') {
    const auto end = text.find_first_of("\a\x1b");
    return end == std::string_view::npos ? text.size() : end + (text[end] == '\a' ? 1 : 0);
  }
  const char first_final = text[0] == '[' ? '@' : '0';
  std::size_t at = text[0] == '[' ? 1 : 0;
  while (at < text.size() && text[at] >= ' ' && text[at] < first_final) ++at;
  return std::min(at + 1, text.size());
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::string strip_escapes(std::string_view text) {
  std::string plain;
  for (auto at = text.find('\x1b'); at != std::string_view::npos; at = text.find('\x1b')) {
    plain += text.substr(0, at);
    text.remove_prefix(at + 1);
    text.remove_prefix(sequence_length(text));
  }
  return plain.append(text);
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const auto before = text;
    const auto code = take_character(text);
    safe += code && !is_control(*code) ? before.substr(0, before.size() - text.size()) : "?";
  }
  return safe;
}

bool is_printable_name(std::string_view text) {
  return !trim(text).empty() && printable(text) == text;
}

std::string to_ascii(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = take_character(text).value_or('?');
    plain += code < 0x80 ? static_cast<char>(code) : '?';
  }
  return plain;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += width_of(take_character(text).value_or('?'));
  return width;
}

std::string shorten(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  const std::size_t dots = std::min<std::size_t>(3, width);
  auto rest = text;
  for (std::size_t used = dots;;) {
    const std::size_t kept = text.size() - rest.size();
    used += width_of(take_character(rest).value_or('?'));
    if (used > width) return std::string(text.substr(0, kept)).append(dots, '.');
  }
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  for (;;) {
    auto rest = text;
    std::size_t fits = 0;
    for (std::size_t used = 0; !rest.empty();) {
      used += width_of(take_character(rest).value_or('?'));
      if (used > width && fits > 0) break;
      fits = text.size() - rest.size();
    }
    const auto space = fits < text.size() ? text.rfind(' ', fits) : std::string_view::npos;
    const bool at_space = space != std::string_view::npos && space > 0;
    lines.emplace_back(text.substr(0, at_space ? space : fits));
    text.remove_prefix(at_space ? space + 1 : fits);
    if (text.empty()) return lines;
  }
}

std::string labelled(std::string_view label, std::string_view text) {
  std::string result;
  for (const auto line : split(text, '\n')) {
    result += result.empty() ? fmt::format("{}: ", label) : std::string(label.size() + 2, ' ');
    result += printable(line) + "\n";
  }
  return result;
}

}  // namespace inspan

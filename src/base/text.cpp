#include "base/text.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/terminal_text.h"

namespace inspan {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || contains("_-+=:,./@%", {&c, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  if (printable(word) == word) return "'" + replace_all(word, "'", "'\\''") + "'";
  std::string escaped = "$'";
  for (const char c : word) {
    if (c == '\n') {
      escaped += "\\n";
    } else if (c >= ' ' && c <= '~' && c != '\'' && c != '\\') {
      escaped += c;
    } else {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return escaped + "'";
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (auto at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    pieces.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  return fmt::to_string(fmt::join(pieces, separator));
}

bool is_one_of(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    const auto end = std::min(words.find(' '), words.size());
    if (words.substr(0, end) == word) return true;
    words.remove_prefix(std::min(end + 1, words.size()));
  }
  return false;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const auto two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

std::string suggestion(std::string_view typed, std::span<const std::string> known) {
  if (typed.size() > 200) return "";
  const auto distance = [&](const std::string& word) {
    const std::size_t edits = edit_distance(lowercase(typed), word);
    return typed.size() >= 3 && word.starts_with(typed) ? std::min<std::size_t>(edits, 2) : edits;
  };
  const auto closest = std::ranges::min_element(known, {}, distance);
  if (closest == known.end() || distance(*closest) > std::max<std::size_t>(typed.size() / 3, 2))
    return "";
  return fmt::format("; did you mean {}?", *closest);
}

std::string suggestion(std::string_view typed, std::string_view known) {
  const auto words = split(known, ' ');
  return suggestion(typed, std::vector<std::string>(words.begin(), words.end()));
}

std::string stable_hash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const auto& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> words(line.empty() ? 0 : 1);
  char quote = 0;  // '$' inside $'...'
  for (std::size_t at = 0; at < line.size(); ++at) {
    const auto rest = line.substr(at);
    if (quote == 0 && rest.starts_with("$'")) {
      quote = line[at++];
    } else if (rest.starts_with('\'')) {
      quote = quote == 0 ? '\'' : 0;
    } else if (quote == 0 && rest.starts_with(' ')) {
      words.emplace_back();
    } else if (quote == '$' && rest.starts_with("\\x")) {
      words.back() +=
          static_cast<char>(std::strtol(std::string(rest.substr(2, 2)).c_str(), nullptr, 16));
      at += 3;
    } else if (quote != '\'' && rest.starts_with('\\') && rest.size() > 1) {
      words.back() += rest[1] == 'n' ? '\n' : rest[1];
      ++at;
    } else {
      words.back() += line[at];
    }
  }
  return words;
}

}  // namespace inspan

#include "base/secrets.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace inspan {
namespace {

std::string hide_in_line(std::string line) {
  const std::string lower = lowercase(line);
  auto slashes = line.find(":/");
  for (; slashes != std::string::npos; slashes = line.find(":/", slashes + 1)) {
    const auto start =
        lower.find_last_not_of("abcdefghijklmnopqrstuvwxyz0123456789+", slashes - 1) + 1;
    const std::string scheme = lower.substr(start, slashes - std::min(start, slashes));
    if (contains(scheme, "postgres") || contains(scheme, "mysql")) break;
  }
  const auto key = lower.find("password=");
  if (key != std::string::npos && (slashes < key || contains(lower, "host="))) {
    const auto from = key + std::string_view("password=").size();
    line.replace(from, line.find('&', from) - from, "***");
  }
  if (slashes == std::string::npos) return line;
  const auto colon = line.find(':', slashes + 1);
  const auto at = line.rfind('@');
  if (at != std::string::npos && colon < at) line.replace(colon + 1, at - colon - 1, "***");
  return line;
}

}  // namespace

std::string hide_passwords(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto line : split(text, '\n')) lines.push_back(hide_in_line(std::string(line)));
  return join(lines, "\n");
}

bool looks_secret(std::string_view name, std::string_view value) {
  const std::string lower = lowercase(name);
  const auto is_in_name = [&](std::string_view sign) { return contains(lower, sign); };
  const auto is_weak_sign = [](std::string_view part) {
    return is_one_of(part, "key token auth pass pat");
  };
  return std::ranges::any_of(
             split("password passwd secret credential webhook api_key apikey hf_token", ' '),
             is_in_name) ||
         (value.size() >= 16 && std::ranges::any_of(split(lower, '_'), is_weak_sign)) ||
         hide_passwords(value) != value;
}

std::string shell_line_without_passwords(std::span<const std::string> words) {
  std::vector<std::string> shown;
  for (const auto& word : words) shown.push_back(hide_passwords(word));
  return shell_line(shown);
}

}  // namespace inspan

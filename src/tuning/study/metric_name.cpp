#include "tuning/study/metric_name.h"

#include <algorithm>

#include "base/text.h"

namespace inspan {

std::string normalise_name(std::string_view name) {
  std::string normal;
  for (const char c : lowercase(name)) {
    if (is_letter(c) || is_digit(c) || c == '@' || static_cast<unsigned char>(c) >= 0x80) {
      normal += c;
    } else if (!normal.empty() && normal.back() != '_') {
      normal += '_';
    }
  }
  if (normal.ends_with('_')) normal.pop_back();
  return normal;
}

std::string without_symbols(std::string_view text) {
  std::string plain = replace_all(replace_all(text, "：", ":"), "−", "-");
  plain = replace_all(replace_all(plain, "→", "->"), "\u00a0", " ");
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const auto lead = static_cast<unsigned char>(plain[i]);
    if (lead != 0xe2 && lead != 0xef && lead != 0xf0) continue;
    const std::size_t size = std::min<std::size_t>(lead == 0xf0 ? 4 : 3, plain.size() - i);
    plain.replace(i, size, size, ' ');
  }
  return plain;
}

std::optional<double> value_named(const MetricValues& values, std::string_view name) {
  auto found = std::ranges::find(values, name, &MetricValues::value_type::first);
  if (found == values.end()) {
    found = std::ranges::find(values, normalise_name(name),
                              [](const auto& each) { return normalise_name(each.first); });
  }
  return found != values.end() ? std::optional(found->second) : std::nullopt;
}

bool is_split(std::string_view word) {
  return is_training_split(word) ||
         is_one_of(word, "val valid validation test testing eval evaluation dev");
}

bool is_training_split(std::string_view word) {
  return is_one_of(word, "train training");
}

bool is_record(std::string_view word) {
  return is_one_of(word, "best min max lowest highest previous prev");
}

bool is_aggregate(std::string_view word) {
  return is_one_of(word, "avg average mean total running batch");
}

bool is_position(std::string_view word) {
  return is_one_of(word, "epoch step global_step iter iteration batch");
}

bool names_a_split(std::string_view name) {
  return std::ranges::any_of(split(name, '_'), is_split);
}

bool names_held_out_data(std::string_view name) {
  return std::ranges::any_of(split(name, '_'),
                             [](auto part) { return is_split(part) && !is_training_split(part); });
}

std::string quantity_of(std::string_view name) {
  std::vector<std::string> parts;
  for (const auto part : split(name, '_')) {
    if (!is_split(part) && !is_aggregate(part) && !is_position(part)) parts.emplace_back(part);
  }
  return join(parts, "_");
}

}  // namespace inspan

#include "tuning/metrics/printed_number.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/numbers.h"
#include "base/text.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

constexpr std::string_view two_values = "is followed by a second number";

template <typename Predicate>
std::string_view take_while(std::string_view& text, Predicate keep) {
  const auto taken = text.substr(0, std::ranges::find_if_not(text, keep) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

void skip_spaces(std::string_view& text) {
  take_while(text, is_space);
}

bool is_name_part(char c) {
  return is_letter(c) || is_digit(c) || c == '_';
}

bool starts_with_digit(std::string_view text, std::size_t at = 0) {
  return at < text.size() && is_digit(text[at]);
}

// Takes quotes, brackets and calls such as "np.float32(". Returns whether they could hold a list.
bool take_wrappers(std::string_view& text) {
  bool listed = false;
  if (const auto value = text.find("numpy="); text.starts_with("<tf.Tensor") && value < 80) {
    text.remove_prefix(value + 6);
  }
  for (int depth = 0; depth < 6; ++depth) {
    auto rest = text;
    const auto name =
        lowercase(take_while(rest, [](char c) { return is_name_part(c) || c == '.'; }));
    const auto last = split(name, '.').back();
    if (take(rest, "(") && (is_one_of(last, "tensor metatensor array decimal") ||
                            last.starts_with("float") || last.starts_with("int"))) {
      text = rest;
    } else if (take(text, "[") || take(text, "(")) {
      listed = true;
      skip_spaces(text);
    } else if (!take(text, "'") && !take(text, "\"") && !take(text, "#")) {
      break;
    }
  }
  return listed;
}

std::optional<PrintedNumber> take_literal(std::string_view& text) {
  std::string literal = take(text, "-") ? "-" : "";
  if (literal.empty()) take(text, "+");
  if (!text.empty() && is_letter(text.front())) {
    const auto word = lowercase(take_while(text, is_name_part));
    if (!is_one_of(word, "nan inf infinity")) return std::nullopt;
    return PrintedNumber{.value = parse_real(literal + word).value_or(0)};
  }
  const auto whole = take_while(text, is_digit);
  literal += whole;
  PrintedNumber number{.is_integer = true};
  bool grouped = !whole.empty() && whole.size() <= 3 && !whole.starts_with('0');
  while (!whole.empty() && text.starts_with(',') && starts_with_digit(text, 1)) {
    text.remove_prefix(1);
    const auto group = take_while(text, is_digit);
    grouped = grouped && group.size() == 3;
    if (grouped) literal += group;
    number.doubt = "has a comma that may be a decimal point or may part thousands";
  }
  if (text.starts_with('.') && (starts_with_digit(text, 1) || text.substr(1, 1) == "e")) {
    text.remove_prefix(1);
    (literal += '.') += take_while(text, is_digit);
    number.is_integer = false;
    if (grouped) number.doubt = {};
  }
  if (std::ranges::none_of(literal, is_digit)) return std::nullopt;
  if (auto rest = text; take(rest, "e") || take(rest, "E")) {
    const bool negative = take(rest, "-");
    if (!negative) take(rest, "+");
    if (starts_with_digit(rest)) {
      (literal += negative ? "e-" : "e") += take_while(rest, is_digit);
      number.is_integer = false;
      text = rest;
    }
  }
  // Unlike from_chars, this gives infinity and zero beyond a double's range. We never set a locale.
  number.value = std::strtod(literal.c_str(), nullptr);
  return number;
}

// Whether what follows directly shows the digits to be part of something else.
bool continues_as_text(std::string_view after, PrintedNumber& number) {
  if (after.size() > 1 && after[0] == '.' && is_name_part(after[1])) return true;
  if (number.is_integer && starts_with_digit(after, 1) && contains(":-", after.substr(0, 1))) {
    return true;
  }
  const auto suffix = take_while(after, is_name_part);
  // A progress bar that did not end its line leaves the next name stuck to its last number.
  if (suffix.empty() || after.starts_with('=') || after.starts_with(": ")) return false;
  // So does a line that did not end: "0.31Saving".
  if (!number.is_integer && suffix.size() > 3 && suffix[0] >= 'A' && suffix[0] <= 'Z') return false;
  if (!number.is_integer && is_split(lowercase(suffix))) return false;
  if (is_one_of(suffix, "k K M B G")) {
    number.doubt = "has a suffix that may scale it";
    return false;
  }
  return !is_one_of(lowercase(suffix), "s ms us sec secs m min h it kb mb gb mib gib db x w");
}

std::string_view doubt_from(std::string_view after, bool listed, PrintedNumber& number) {
  if (after.starts_with(cut_mark) ||
      (after.starts_with('.') && after.substr(1).starts_with(cut_mark)))
    return "is cut off by the width of its display";
  take(after, "%");
  take(after, ".");
  skip_spaces(after);
  const bool fraction = take(after, "/");
  const bool bracket = take(after, "(");
  const bool arrow = take(after, "->") || take(after, "-->");
  if (listed) take(after, ",");
  skip_spaces(after);
  const auto second = fraction || bracket || arrow || listed ? take_literal(after) : std::nullopt;
  if (!second) return {};
  if (fraction) return "is a fraction or a pair";
  // "(12s)" and "(3 epochs)" are remarks, but "(0.45)" is an average.
  take(after, "%");
  if (bracket && after.starts_with(')')) number.bracketed = second->value;
  return !bracket || after.starts_with(')') ? two_values : std::string_view();
}

}  // namespace

std::optional<PrintedNumber> read_printed_number(std::string_view text) {
  auto rest = text;
  if (take(rest, "None") || take(rest, "null")) {
    if (!rest.empty() && is_name_part(rest.front())) return std::nullopt;
    return PrintedNumber{.is_absent = true, .doubt = "has no value", .length = 4};
  }
  const bool listed = take_wrappers(rest);
  auto number = take_literal(rest);
  if (!number || continues_as_text(rest, *number)) return std::nullopt;
  if (number->doubt.empty()) number->doubt = doubt_from(rest, listed, *number);
  if (rest.starts_with('%')) number->is_integer = false;
  number->length = text.size() - rest.size();
  return number;
}

}  // namespace inspan

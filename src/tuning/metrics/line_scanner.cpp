#include "tuning/metrics/line_scanner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"

namespace inspan {
namespace {

// The words before a key decide whether it is the metric asked for. These always change its
// meaning.
constexpr std::string_view splits =
    "train training val valid validation test testing eval evaluation dev";
constexpr std::string_view records = "best min max lowest highest previous prev";
// These change the meaning of a bare word such as "loss".
constexpr std::string_view aggregates = "avg average mean total running batch";
// These never do.
constexpr std::string_view fillers =
    "the a an and with at of for to is has got reached achieved final current last now done "
    "finished complete completed result results metric metrics info debug warning main am pm";
constexpr std::size_t longest_phrase = 6;

bool is_word_start(char c) {
  return is_letter(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_word_part(char c) {
  return is_word_start(c) || is_digit(c) || contains("/.-@", {&c, 1});
}

// Bars, table borders, arrows and emoji part words; other non-ASCII text makes them.
std::string without_symbols(std::string_view line) {
  std::string plain = replace_all(replace_all(line, "：", ":"), "−", "-");
  plain = replace_all(replace_all(plain, "→", "->"), "\u00a0", " ");
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const auto lead = static_cast<unsigned char>(plain[i]);
    if (lead != 0xe2 && lead != 0xef && lead != 0xf0) continue;
    const std::size_t size = std::min<std::size_t>(lead == 0xf0 ? 4 : 3, plain.size() - i);
    plain.replace(i, size, size, ' ');
  }
  return plain;
}

// Checkpoints are often named after a metric, as in "epoch=3-val_loss=0.52-v1.ckpt".
void blank_file_names(std::string& line) {
  constexpr const char* edges = " \t,;'\"(){}[]";
  for (auto at = line.find('='); at != std::string::npos; at = line.find('=', at)) {
    const auto start = line.find_last_of(edges, at) + 1;
    at = std::min(line.find_first_of(edges, at), line.size());
    auto token = std::string_view(line).substr(start, at - start);
    if (token.ends_with('.')) token.remove_suffix(1);
    const auto ending = split(token, '.').back();
    const auto is_alphanumeric = [](char c) { return is_letter(c) || is_digit(c); };
    if (ending.size() > 1 && ending != token && is_letter(ending[0]) &&
        std::ranges::all_of(ending, is_alphanumeric)) {
      line.replace(start, at - start, at - start, ' ');
    }
  }
}

bool is_filler(std::string_view word) {
  // A logger may put the script's name before each line.
  return is_one_of(word, fillers) || word.ends_with("_py");
}

bool names_a_split(std::string_view name) {
  return std::ranges::any_of(split(name, '_'), [](auto part) { return is_one_of(part, splits); });
}

std::string name_from(const std::vector<std::string>& words, char separator) {
  std::string name = words.back();
  for (auto word = words.rbegin() + 1; word != words.rend(); ++word) {
    const bool bare = !contains(name, "_");
    // "=" binds tightly, so "finished epoch loss=0.3" is prose. "Style Loss: 0.3" is a name.
    const bool belongs =
        is_one_of(*word, records) || (is_one_of(*word, splits) && !names_a_split(name)) ||
        (bare && is_one_of(*word, aggregates)) || (bare && separator != '=' && !is_filler(*word));
    if (!belongs) break;
    name.insert(0, *word + "_");
  }
  return name;
}

// The word just before the name, unless it is plainly no part of it.
std::string lead_of(const std::vector<std::string>& words, std::string_view name) {
  std::size_t length = 0;
  for (const auto& word : std::views::reverse(words)) {
    if (length > name.size())
      return is_filler(word) || is_one_of(word, splits) || word == "epoch" ? "" : word;
    length += word.size() + 1;
  }
  return "";
}

class Scanner {
 public:
  explicit Scanner(std::string_view line) : rest_(line) {}

  std::vector<Field> scan() {
    while (!rest_.empty()) {
      if (is_word_start(rest_.front()) || is_digit(rest_.front())) {
        read_word();
        continue;
      }
      if (rest_.front() == '{') keys_.emplace_back();
      has_dict_ = has_dict_ || !keys_.empty();
      if (rest_.front() == '}' && !keys_.empty()) keys_.pop_back();
      rest_.remove_prefix(1);
      end_phrase();
    }
    // In a dict the order of keys means nothing: {"loss": 0.3, "split": "val"}.
    for (auto& field : fields_) {
      if (has_dict_ && field.section.empty() && !names_a_split(field.name)) field.section = label_;
    }
    return std::move(fields_);
  }

 private:
  void read_word() {
    auto word = rest_.substr(0, std::ranges::find_if_not(rest_, is_word_part) - rest_.begin());
    rest_.remove_prefix(word.size());
    // "20ms/step" is a measurement, but "3d_iou" is a name.
    if (is_digit(word.front()) && !contains(word, "_")) return end_phrase();
    if (words_.size() == longest_phrase) words_.erase(words_.begin());
    words_.push_back(normalise_name(word));
    if (words_.back() == "top" && rest_.size() > 2 && rest_[0] == ' ' && is_digit(rest_[1]) &&
        rest_[2] == ' ') {
      words_.back() += std::string{'_', rest_[1]};
      rest_.remove_prefix(2);
    }
    // "cuda:0" is a device.
    if (words_.back() != "cuda" && read_value()) return;
    if (rest_.size() > 1 && rest_[0] == ' ' && is_word_start(rest_[1])) {
      rest_.remove_prefix(1);
    } else {
      end_phrase();
    }
  }

  // Takes the remark in "Accuracy (%): 91.2" and in "Loss (val): 0.3".
  static std::string take_remark(std::string_view& text) {
    const auto open = text.starts_with(" (") ? 1 : 0;
    const auto close = text.substr(0, 16).find(')');
    if (!text.substr(open).starts_with('(') || close == std::string_view::npos) return "";
    const auto after = trim(text.substr(close + 1));
    if (!after.starts_with(':') && !after.starts_with('=')) return "";
    const auto remark = text.substr(open + 1, close - open - 1);
    if (std::ranges::any_of(remark, is_digit)) return "";
    text = after;
    return normalise_name(remark);
  }

  bool read_value() {
    auto text = rest_;
    const std::string remark = take_remark(text);
    if (text.starts_with('"') || text.starts_with('\'')) text.remove_prefix(1);
    text = trim(text);
    char separator = ' ';
    if (text.starts_with(':') || text.starts_with('=')) {
      separator = text.front();
      text = trim(text.substr(1));
    }
    if (text.starts_with("is ") || text.starts_with("of ")) text = trim(text.substr(3));

    if (separator != ' ' && text.starts_with('{')) {
      keys_.push_back(name_from(words_, separator));
      rest_ = text.substr(1);
      words_.clear();
      return true;
    }
    const auto number = read_printed_number(text);
    if (!number) return false;
    if (is_one_of(remark, splits) || is_one_of(remark, records)) {
      words_.insert(words_.end() - 1, remark);
    }
    Field field{.name = name_from(words_, separator), .separator = separator, .number = *number};
    field.lead = lead_of(words_, field.name);
    // "Val Epoch: 1 Loss: 0.3".
    if (words_.size() > 1 && is_one_of(words_.back(), "epoch step iter batch") &&
        is_one_of(words_[words_.size() - 2], splits)) {
      label_ = words_[words_.size() - 2];
    }
    const bool in_dict = !keys_.empty() && !keys_.back().empty();
    if (!names_a_split(field.name) || in_dict) field.section = in_dict ? keys_.back() : label_;
    field.words = std::exchange(words_, {});
    fields_.push_back(std::move(field));
    rest_ = text.substr(number->length);
    return true;
  }

  // A split that is named without a value labels the rest of the line: "Test set: accuracy=0.9".
  void end_phrase() {
    if (words_.size() <= 2 && !words_.empty() && is_one_of(words_.front(), splits)) {
      label_ = words_.front();
    }
    words_.clear();
  }

  std::string_view rest_;
  std::vector<std::string> words_;
  std::vector<std::string> keys_;  // of the dicts that we are in
  bool has_dict_ = false;
  std::string label_;
  std::vector<Field> fields_;
};

}  // namespace

bool Field::answers_to(std::string_view metric) const {
  if (metric == name || metric == full_name()) return true;
  // "Test set: Average loss: 0.3" is test_loss.
  const bool averaged = is_one_of(split(name, '_').front(), "avg average mean");
  if (averaged && !section.empty() &&
      metric == section + name.substr(std::min(name.find('_'), name.size())))
    return true;
  std::string phrase;
  for (const auto& word : std::views::reverse(words)) {
    phrase.insert(0, phrase.empty() ? word : word + "_");
    if (phrase.size() > name.size() && phrase == metric) return true;
  }
  return false;
}

std::string normalise_name(std::string_view name) {
  std::string normal;
  for (const char c : lowercase(name)) {
    if (is_word_start(c) || is_digit(c) || c == '@') {
      if (c != '_' || (!normal.empty() && normal.back() != '_')) normal += c;
    } else if (!normal.empty() && normal.back() != '_') {
      normal += '_';
    }
  }
  if (normal.ends_with('_')) normal.pop_back();
  return normal;
}

std::vector<Field> scan_line(std::string_view line) {
  std::string plain = without_symbols(line);
  blank_file_names(plain);
  return Scanner(plain).scan();
}

}  // namespace inspan

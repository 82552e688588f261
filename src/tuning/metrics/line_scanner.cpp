#include "tuning/metrics/line_scanner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "tuning/metrics/progress_bar.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

// Words before a key that never change its meaning.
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

std::string name_from(const std::vector<std::string>& words, char separator) {
  std::string name = words.back();
  for (auto word = words.rbegin() + 1; word != words.rend(); ++word) {
    const bool bare = !contains(name, "_");
    // "=" binds tightly, so "finished epoch loss=0.3" is prose. "Style Loss: 0.3" is a name.
    const bool belongs = is_record(*word) || (is_split(*word) && !names_a_split(name)) ||
                         (bare && is_aggregate(*word)) ||
                         (bare && separator != '=' && !is_filler(*word));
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
      return is_filler(word) || is_split(word) || word == "epoch" ? "" : word;
    length += word.size() + 1;
  }
  return "";
}

// What is left of a word such as "50/50val_loss" without the end of the bar that it is stuck to.
// Empty for a measurement such as "20ms/step", and whole for a name such as "3d_iou".
std::string_view after_digits(std::string_view word, std::string_view following) {
  const auto digits = word.substr(0, word.find_first_not_of("0123456789./"));
  const auto rest = word.substr(digits.size());
  if (rest.empty() || !is_word_start(rest.front())) return contains(word, "_") ? word : "";
  if (is_split(split(normalise_name(rest), '_').front())) return rest;
  if (contains(word, "_"))
    return digits.find_first_of("./") != std::string_view::npos ? rest : word;
  const bool has_value = following.starts_with('=') || following.starts_with(": ");
  return has_value && rest.size() > 2 && !contains(rest, "/") ? rest : "";
}

class Scanner {
 public:
  Scanner(std::string_view line, bool is_cut) : rest_(line), is_cut_(is_cut) {}

  std::vector<Field> scan() {
    while (!rest_.empty()) {
      if (is_word_start(rest_.front()) || is_digit(rest_.front())) {
        read_word();
        continue;
      }
      if (rest_.front() == '{') levels_.push_back({.closer = '}'});
      has_dict_ = has_dict_ || !levels_.empty();
      if (!levels_.empty() && rest_.front() == levels_.back().closer) levels_.pop_back();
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
  // A dict that we are in, or a list of dicts.
  struct Level {
    std::string key;
    char closer = '}';
  };

  void read_word() {
    auto word = rest_.substr(0, std::ranges::find_if_not(rest_, is_word_part) - rest_.begin());
    rest_.remove_prefix(word.size());
    if (is_digit(word.front())) word = after_digits(word, rest_);
    if (word.empty()) return end_phrase();
    if (words_.size() == longest_phrase) words_.erase(words_.begin());
    words_.push_back(normalise_name(word));
    take_number_in_name();
    // "cuda:0" is a device.
    if (words_.back() != "cuda" && read_value()) return;
    if (rest_.size() > 1 && rest_[0] == ' ' && is_word_start(rest_[1])) {
      rest_.remove_prefix(1);
    } else {
      end_phrase();
    }
  }

  // "Top 5 accuracy: 0.9" and "AP .5: 0.85".
  void take_number_in_name() {
    if (!rest_.starts_with(' ') || is_position(words_.back())) return;
    const auto number = rest_.substr(1, rest_.find_first_not_of("0123456789.", 1) - 1);
    if (std::ranges::none_of(number, is_digit)) return;
    const auto after = rest_.substr(1 + number.size());
    const bool is_rank = words_.back() == "top" && number.size() == 1 && after.starts_with(' ');
    const bool has_value = after.starts_with(": ") && read_printed_number(trim(after.substr(1)));
    if (!is_rank && !has_value) return;
    words_.back() += "_" + normalise_name(number);
    rest_ = after;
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

    if (separator != ' ' && open_level(text, separator)) return true;
    auto number = read_printed_number(text);
    // Even "1.2e" is what is left of a number.
    if (is_cut_ && (separator != ' ' || number) &&
        text.find_first_of(", ") == std::string_view::npos)
      number = {.doubt = "is cut off by the width of its progress bar", .length = text.size()};
    // "Test: [9/9]" labels the line, and counts its batches.
    if (!number || (is_split(words_.back()) && text.starts_with('[') && !number->doubt.empty()))
      return false;
    add_field(*number, separator, remark);
    rest_ = text.substr(number->length);
    return true;
  }

  bool open_level(std::string_view text, char separator) {
    const bool is_list = text.starts_with('[') && trim(text.substr(1)).starts_with('{');
    if (!is_list && !text.starts_with('{')) return false;
    levels_.push_back({.key = name_from(words_, separator), .closer = is_list ? ']' : '}'});
    rest_ = text.substr(1);
    words_.clear();
    return true;
  }

  void add_field(const PrintedNumber& number, char separator, const std::string& remark) {
    const bool remark_belongs = is_split(remark) || is_record(remark);
    if (remark_belongs) words_.insert(words_.end() - 1, remark);
    Field field{.name = name_from(words_, separator), .separator = separator, .number = number};
    field.lead = lead_of(words_, field.name);
    if (!remark_belongs && !remark.empty() && !is_filler(remark)) field.lead = remark;
    for (const Level& level : levels_ | std::views::take(longest_phrase)) {
      if (!level.key.empty()) field.section += (field.section.empty() ? "" : "_") + level.key;
    }
    if (levels_.empty()) follow_splits(field);
    if (field.section.empty() && !names_a_split(field.name)) field.section = label_;
    field.words = std::exchange(words_, {});
    fields_.push_back(std::move(field));
  }

  // A split's word before the line's first value holds for those that follow, until another split
  // is named: "val Loss: 0.6 Acc: 0.7", "Val Epoch: 1 Loss: 0.3".
  void follow_splits(const Field& field) {
    const auto word = std::find_if(words_.rbegin() + 1, words_.rend(), is_split);
    const bool is_a_position = is_position(words_.back());
    if (word != words_.rend() && (!has_had_a_value_ || is_a_position || !label_.empty())) {
      label_ = *word;
      label_is_a_name_ = !is_a_position;
    } else if (label_is_a_name_ && names_a_split(field.name)) {
      label_.clear();
    }
    has_had_a_value_ = has_had_a_value_ || (!is_a_position && !field.looks_like_prose());
  }

  // A split that is named without a value labels the rest of the line: "Test set: accuracy=0.9".
  void end_phrase() {
    if (words_.size() <= 2 && !words_.empty() && is_split(words_.front())) {
      label_ = words_.front();
      label_is_a_name_ = false;
    }
    words_.clear();
  }

  std::string_view rest_;
  bool is_cut_;
  std::vector<std::string> words_;
  std::vector<Level> levels_;
  bool has_dict_ = false;
  bool has_had_a_value_ = false;
  std::string label_;
  bool label_is_a_name_ = false;  // it came as a part of one
  std::vector<Field> fields_;
};

}  // namespace

std::vector<Field> scan_line(std::string_view line) {
  std::string plain = without_symbols(replace_all(line, "…", cut_mark));
  // LightGBM's "valid_0's l2: 0.35".
  if (plain.starts_with('[') && contains(plain, "]\t")) plain = replace_all(plain, "'s ", "_");
  blank_file_names(plain);
  return Scanner(plain, is_cut_bar(line)).scan();
}

}  // namespace inspan

#include "jobs/batch/batch_file.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"

namespace inspan {
namespace {

bool is_assignment(std::string_view word) {
  const auto name = word.substr(0, word.find('='));
  const auto is_plain = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  return !name.empty() && name.size() < word.size() && !is_digit(name[0]) &&
         std::ranges::all_of(name, is_plain);
}

// Reads as much of the shell's grammar as it takes to find a line's end and its commands. The shell
// itself runs whatever is more than plain words.
class LineReader {
 public:
  explicit LineReader(std::string_view text) : rest_(text) {}

  bool is_over() const { return rest_.empty(); }
  std::size_t number() const { return line_.number; }

  // Its commands are none for a blank line or a comment.
  BatchLine next() {
    line_ = {.number = number_, .commands = {{}}};
    has_background_ = false;
    while (!rest_.empty() && step()) {
    }
    end_word();
    std::string& text = line_.text;
    while (!text.empty() && is_space(text.back()) && !text.ends_with("\\ ")) text.pop_back();
    std::erase_if(line_.commands, [](const LineCommand& each) {
      return each.words.empty() && each.variables.empty();
    });
    const auto waits = [](const LineCommand& each) {
      return !each.words.empty() && each.words[0] == "wait";
    };
    if (has_background_ && std::ranges::none_of(line_.commands, waits))
      throw Error(
          "the job would end before the command that \"&\" starts; give each a line of its own");
    return line_;
  }

 private:
  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    number_ += std::ranges::count(text, '\n');
    return true;
  }
  char take() {
    line_.text += rest_.front();
    rest_.remove_prefix(1);
    return line_.text.back();
  }
  // What is left of this line of the file.
  std::string_view tail() const { return trim(rest_.substr(0, rest_.find('\n'))); }

  std::string& word() {
    if (!word_) word_start_ = line_.text.size();
    return word_ ? *word_ : word_.emplace();
  }

  void end_word() {
    auto text = std::exchange(word_, std::nullopt);
    if (!text || std::exchange(is_target_, false)) return;
    LineCommand& command = line_.commands.back();
    if (command.words.empty() && is_assignment(line_.text.substr(word_start_))) {
      line_.is_plain = false;
      return command.variables.push_back(std::move(*text));
    }
    if (command.words.empty()) command.start = word_start_;
    command.words.push_back(std::move(*text));
  }

  // False at the line's end.
  bool step() {
    if (skip("\\\n")) return true;
    if (skip("\n")) {
      const auto text = trim(line_.text);
      return !word_ && (text.ends_with("&&") || text.ends_with('|'));
    }
    const char c = rest_.front();
    if (c == '#' && !word_) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (is_space(c)) {
      end_word();
      if (line_.text.empty())
        rest_.remove_prefix(1);
      else
        take();
    } else if (c == '\'' || c == '"') {
      read_quoted();
    } else if (contains("|&;<>()", {&c, 1})) {
      read_operator();
    } else {
      read_unquoted();
    }
    return true;
  }

  void read_unquoted() {
    for (const std::string_view odd : {"\u00a0", "\u2018", "\u2019", "\u201c", "\u201d"}) {
      if (!rest_.starts_with(odd)) continue;
      throw Error("it has a {}, as word processors write; type a plain one",
                  odd == "\u00a0" ? "no-break space" : fmt::format("curly quote ({})", odd));
    }
    if (tail() == "\\" && rest_.size() > 1)
      throw Error("there is a space after the backslash at its end");
    std::string& text = word();
    const char c = take();
    line_.is_plain = line_.is_plain && !contains("$`*?[{~", {&c, 1});
    text += c == '\\' && !rest_.empty() ? take() : c;
  }

  void read_quoted() {
    const bool follows_dollar = line_.text.ends_with('$');
    std::string& text = word();
    const char quote = take();
    for (;;) {
      if (quote == '"' && skip("\\\n")) continue;
      if (rest_.empty() || rest_.front() == '\n') throw Error("its {} is not closed", quote);
      char c = take();
      if (c == quote) return;
      if (quote == '"' && (c == '$' || c == '`')) line_.is_plain = false;
      const bool escapes = (quote == '"' || follows_dollar) && c == '\\' && !rest_.empty();
      if (escapes && (rest_.front() == quote || contains("$`\\", rest_.substr(0, 1)))) c = take();
      text += c;
    }
  }

  void read_operator() {
    // People end the lines of such files with "&", and each is a job in the background already.
    const auto after = trim(tail().substr(1));
    const bool is_last = after.empty() || after.starts_with('#');
    if (is_last && (rest_.front() == '&' || rest_.front() == ';')) {
      end_word();
      return rest_.remove_prefix(1);
    }
    line_.is_plain = false;
    const bool redirects = rest_.starts_with("&>") || rest_.front() == '<' || rest_.front() == '>';
    if (redirects && word_ && std::ranges::all_of(*word_, is_digit)) word_.reset();
    end_word();
    std::string signs(1, take());
    while (!rest_.empty() && contains(redirects ? "<>&|" : "&|", rest_.substr(0, 1)) &&
           signs != ";" && signs != ")")
      signs += take();
    if (signs == "<<" && !contains(tail(), "))"))
      throw Error("a here-document takes several lines; put it in a script");
    is_target_ = redirects;
    has_background_ = has_background_ || signs == "&";
    if (!redirects) line_.commands.emplace_back();
  }

  std::string_view rest_;
  std::size_t number_ = 1;
  BatchLine line_;
  std::optional<std::string> word_;
  std::size_t word_start_ = 0;
  bool is_target_ = false;  // of a redirection
  bool has_background_ = false;
};

bool only_sets_up(const LineCommand& command) {
  const auto& words = command.words;
  if (words.empty() ||
      is_one_of(words[0], "cd pushd export unset set source . alias ulimit umask module wait"))
    return true;
  return is_one_of(words[0], "conda mamba micromamba") && words.size() > 1 &&
         words[1] == "activate";
}

// To anything but no GPU, or those that it has.
bool sets_visible_devices(std::string_view text) {
  constexpr std::string_view setting = "CUDA_VISIBLE_DEVICES=";
  for (auto at = text.find(setting); at != std::string::npos; at = text.find(setting, at + 1)) {
    auto value = text.substr(at + setting.size());
    value = value.substr(0, value.find_first_of(" \t;"));
    if (value.find_first_not_of("'\"") != std::string::npos &&
        !is_one_of(value, "-1 '-1' \"-1\"") && !contains(value, "CUDA_VISIBLE_DEVICES"))
      return true;
  }
  return false;
}

void require_job(const BatchLine& line) {
  if (std::ranges::all_of(line.commands, only_sets_up)) {
    throw Error(
        "\"{}\" would not reach the other lines, since each is a job of its own\n{}", line.text,
        line.text == "wait" ? "remove it; for an order, use two batches and --after"
                            : "run it before inspan batch, or join it to each line with &&");
  }
  if (sets_visible_devices(line.text))
    throw Error(
        "it sets CUDA_VISIBLE_DEVICES, and would leave the GPUs that it leases; remove that");
}

}  // namespace

std::string public_text(const BatchLine& line) {
  std::string text = hide_passwords(line.text);
  const auto hide = [&](std::string_view word) {
    if (!is_assignment(word)) return;
    const auto name = word.substr(0, word.find('='));
    const auto value = word.substr(name.size() + 1);
    if (value.empty() || !looks_secret(name, value)) return;
    for (const char* quote : {"", "'", "\""})
      text = replace_all(text, fmt::format("{}={}{}", name, quote, value),
                         fmt::format("{}={}***", name, quote));
  };
  for (const LineCommand& command : line.commands) {
    std::ranges::for_each(command.variables, hide);
    std::ranges::for_each(command.words, hide);
  }
  return text;
}

std::vector<BatchLine> parse_batch(std::string_view text, const std::string& name) {
  if (std::ranges::count(text, '\0') > 0)
    throw UsageError("{} is not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  const std::string unix_text = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  std::vector<BatchLine> lines;
  for (LineReader reader(unix_text); !reader.is_over();) {
    try {
      BatchLine line = reader.next();
      if (line.text.empty()) continue;
      require_job(line);
      if (lines.size() == most_batch_lines)
        throw Error("a batch has at most {} jobs; split the file", most_batch_lines);
      if (line.text.size() > 100'000) throw Error("a line has at most 100,000 bytes");
      lines.push_back(std::move(line));
    } catch (const Error& error) {
      throw UsageError("{}:{}: {}", name, reader.number(), error.what());
    }
  }
  if (lines.empty()) throw UsageError("{} has no command in it", name);
  return lines;
}

}  // namespace inspan

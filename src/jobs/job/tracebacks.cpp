#include "jobs/job/tracebacks.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <span>

#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/diagnose/stack.h"

namespace inspan {
namespace {

bool starts_with_any(std::string_view line, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return line.starts_with(start); });
}

// "[rank1]: " is PyTorch's, "[default1]:" torchrun's, "[1] " MPICH's, and "[1,1]<stderr>:" Open
// MPI's and Horovod's. One may follow another.
std::size_t length_of_tag(std::string_view line) {
  const auto close = line.find(']');
  if (!line.starts_with('[') || close == 1 || close > 40 || !is_digit(line[close - 1])) return 0;
  const auto name = line.substr(1, close - 1);
  const auto rest = line.substr(close + 1);
  std::size_t length = 0;
  if (starts_with_any(rest, {"<stderr>:", "<stdout>:"})) {
    length = close + 10;
    // Open MPI 5 adds a space, and puts the name of its job in the brackets.
    if (!std::ranges::all_of(name, [](char c) { return is_digit(c) || c == ','; })) ++length;
  } else if (starts_with_any(name, {"rank", "default"}) && rest.starts_with(':')) {
    length = close + (name.starts_with("rank") ? 3 : 2);
  } else if (std::ranges::all_of(name, is_digit) && (rest.empty() || rest.starts_with(' '))) {
    length = close + 2;
  }
  length = std::min(length, line.size());
  return length == 0 ? 0 : length + length_of_tag(line.substr(length, 100));
}

std::string location_of(const Frame& frame) {
  return Path(frame.file).filename().string() + ":" + frame.line;
}

// What native stack traces, libraries and launchers print while a process exits.
bool is_farewell(std::string_view line) {
  return starts_with_any(line, {" ", "frame #", "wandb", "[W", "[E", "[I", "COMET",
                                "Exception ignored", "Traceback", "---", "==="});
}

// The dotted name that a line such as "pkg.BadShape: text" starts with. Empty for other lines.
std::string_view exception_name(std::string_view line) {
  const auto name = line.substr(0, line.find(':'));
  const auto is_of_name = [](char c) {
    return is_letter(c) || is_digit(c) || contains("._<>", {&c, 1}) || c < 0;
  };
  return std::ranges::all_of(name, is_of_name) ? name : "";
}

// Hydra prints some errors with no traceback, and ends each with one line about itself.
std::optional<std::string> hydra_message(std::span<const OutputLine> before) {
  const auto is_opening = [](const OutputLine& line) {
    return starts_with_any(
        line.text, {"Could not ", "Cannot find ", "In '", "Error in call to ", "Error locating ",
                    "Error parsing ", "Error merging ", "Key '", "Missing mandatory ",
                    "mismatched input", "extraneous input", "no viable ", "LexerNoViable",
                    "Validation error ", "Ambiguous value "});
  };
  if (before.empty()) return std::nullopt;
  // The message comes after this line, where there is one.
  const auto banner = std::ranges::find_if(std::views::reverse(before), [](const OutputLine& line) {
    return line.text.starts_with("Error executing job");
  });
  auto first = std::find_if(banner.base(), before.end(), is_opening);
  if (first == before.end()) first = banner != before.rend() ? banner.base() : before.end() - 1;
  if (first == before.end()) return std::nullopt;
  std::string text = first->text;
  const auto next = first + 1;
  if (next != before.end() && (text.ends_with(':') || next->text.starts_with("To append")))
    text += " " + std::string(trim(next->text));
  return text;
}

bool contains_any(std::string_view line, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return contains(line, part); });
}

// The first thing that torchrun, DeepSpeed, Horovod or mpirun says once a rank has ended.
bool starts_launchers_report(const OutputLine& line) {
  return contains_any(
      line.text, {"] Sending process ", "failed (exitcode: ", "Killing subprocess",
                  "exit with status code", "Primary job  terminated", "detected that one or more",
                  "exiting improperly", "has exited due to", "BAD TERMINATION"});
}

// A warning, a part of a traceback, or a line of a launcher's log, such as "W0102 10:00:00 ...".
bool is_chatter(std::string_view line) {
  const bool is_glog =
      line.size() > 6 && line[5] == ' ' && std::ranges::all_of(line.substr(1, 4), is_digit);
  return is_glog || is_farewell(line) ||
         contains_any(line, {"Warning: ", "[INFO]", "[WARNING]", "[Gloo]", "During handling of the",
                             "The above exception was", "terminate called"});
}

class ErrorReader {
 public:
  std::vector<PrintedError> read(std::span<const OutputLine> lines) && {
    for (std::size_t at = 0; at < lines.size(); ++at) {
      const auto& [line, tag] = lines[at];
      if (!errors_.empty() && !is_farewell(line)) ++errors_.back().lines_after;
      if (contains(line, "HYDRA_FULL_ERROR=1")) {
        read_hydra(lines.first(at).last(std::min<std::size_t>(at, 60)), writers_[tag]);
      } else {
        read_line(line, writers_[tag]);
      }
    }
    std::erase_if(errors_, [](const PrintedError& error) { return error.text.empty(); });
    return std::move(errors_);
  }

 private:
  // The ranks that share one tag.
  struct Writer {
    std::optional<Frame> place;
    int open_tracebacks = 0;
    bool is_ignored = false;
    std::optional<std::size_t> last_error;
  };

  void read_line(const std::string& line, Writer& writer) {
    if (line.starts_with("Exception ignored")) {
      // What Python prints from destructors at exit is not why it exits.
      writer.is_ignored = true;
    } else if (line.starts_with("Traceback (most")) {
      ++writer.open_tracebacks;
    } else if (starts_with_any(line, {"During handling of the", "The above exception was"})) {
      if (writer.last_error) errors_[*writer.last_error].text.clear();
    } else if (const auto frame = parse_frame(line)) {
      // Those of faulthandler lead to no exception, and lack the comma before their "in".
      if (contains(line, ", line " + frame->line + " in ")) return;
      const auto& place = writer.place;
      if (!place || is_library(*place) || !is_library(*frame)) writer.place = frame;
    } else if (trim(line).starts_with("what():")) {
      add({.text = std::string(trim(trim(line).substr(7)))}, writer);
    } else if (ends_traceback(line, writer)) {
      const auto place = std::exchange(writer.place, std::nullopt);
      writer.open_tracebacks = std::max(writer.open_tracebacks - 1, 0);
      if (std::exchange(writer.is_ignored, false)) return;
      add({.text = line,
           .location = place ? location_of(*place) : "",
           .is_in_library = place && is_launcher_code(*place)},
          writer);
    } else if (writer.last_error && errors_[*writer.last_error].text.ends_with(':')) {
      // The message only begins on the exception's own line.
      if (!is_farewell(trim(line)))
        errors_[*writer.last_error].text += " " + std::string(trim(line));
    }
  }

  // A launcher's own script is in an environment's bin/.
  static bool is_launcher_code(const Frame& frame) {
    return is_library(frame) || Path(frame.file).parent_path().filename() == "bin";
  }

  static bool ends_traceback(std::string_view line, const Writer& writer) {
    const auto name = exception_name(line);
    if (writer.place) return !name.empty();
    // Another rank's exception has come between this one and its frames.
    return writer.open_tracebacks > 0 && (name.ends_with("Error") || name.ends_with("Exception"));
  }

  void read_hydra(std::span<const OutputLine> before, Writer& writer) {
    // With a traceback, the message is that of the exception.
    const bool follows_exception = writer.last_error && errors_[*writer.last_error].lines_after < 8;
    if (const auto message = follows_exception ? std::nullopt : hydra_message(before))
      add({.text = *message}, writer);
  }

  void add(PrintedError error, Writer& writer) {
    writer.last_error = errors_.size();
    errors_.push_back(std::move(error));
  }

  std::map<std::string, Writer> writers_;
  std::vector<PrintedError> errors_;
};

}  // namespace

std::vector<OutputLine> plain_lines(std::string_view output) {
  const std::string text = replace_all(strip_escapes(output), "\r", "\n");
  std::vector<OutputLine> lines;
  for (auto line : split(text, '\n')) {
    const auto tag = line.substr(0, length_of_tag(line));
    line.remove_prefix(tag.size());
    if (line.starts_with("  ") && trim(line).starts_with("| "))
      line.remove_prefix(line.find('|') + 2);
    if (!trim(line).empty())
      lines.push_back({printable(replace_all(line, "\t", " ")), std::string(trim(tag))});
  }
  return lines;
}

std::vector<PrintedError> find_errors(const std::vector<OutputLine>& lines) {
  return ErrorReader().read(lines);
}

std::string last_line_of_ranks(const std::vector<OutputLine>& lines,
                               bool (*is_victims)(std::string_view)) {
  std::set<std::string> victims;
  for (const auto& [text, tag] : lines) {
    if (!tag.empty() && is_victims(text)) victims.insert(tag);
  }
  const auto report = std::ranges::find_if(lines, starts_launchers_report);
  const auto found =
      std::find_if(std::make_reverse_iterator(report), lines.rend(), [&](const OutputLine& line) {
        return !victims.contains(line.tag) && !is_victims(line.text) && !is_chatter(line.text) &&
               !contains(line.text, "mpirun failed with");
      });
  return found == lines.rend() ? "" : found->text;
}

std::pair<std::string, std::size_t> find_crash(const std::vector<OutputLine>& lines) {
  const auto report = std::ranges::find_if(
      lines, [](const OutputLine& line) { return contains(line.text, "Fatal Python error: "); });
  std::optional<Frame> place;
  for (auto line = report; line != lines.end(); ++line) {
    // What follows is a launcher's own.
    if (line->text.starts_with("Traceback")) break;
    const auto frame = parse_frame(line->text);
    if (frame && (!place || (is_library(*place) && !is_library(*frame)))) place = frame;
  }
  if (!place) return {"", lines.size()};
  return {location_of(*place), report - lines.begin()};
}

}  // namespace inspan

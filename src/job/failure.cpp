#include "job/failure.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <ranges>
#include <vector>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "diagnose/stack.h"

namespace inspan {
namespace {

constexpr std::size_t longest_cause = 300;
constexpr std::size_t longest_message = 30;  // in lines

std::vector<std::string> plain_lines(std::string_view output) {
  const std::string text = replace_all(strip_escapes(output), "\r", "\n");
  std::vector<std::string> lines;
  for (auto line : split(text, '\n')) {
    // PyTorch puts "[rank1]: " before each line of a traceback.
    if (const auto end = line.find("]:"); line.starts_with("[rank") && end < 12) {
      line.remove_prefix(std::min(end + 3, line.size()));
    }
    // And Python puts a bar before those of an exception group.
    if (line.starts_with("  ") && trim(line).starts_with("| "))
      line.remove_prefix(line.find('|') + 2);
    if (!trim(line).empty()) lines.push_back(printable(replace_all(line, "\t", " ")));
  }
  return lines;
}

std::string location_of(const Frame& frame) {
  return Path(frame.file).filename().string() + ":" + frame.line;
}

// What native stack traces and libraries print while a process exits.
bool is_farewell(std::string_view line) {
  return std::ranges::any_of(std::array{" ", "frame #", "wandb", "[W", "[E", "[I", "COMET",
                                        "Exception ignored", "Traceback"},
                             [&](const char* start) { return line.starts_with(start); });
}

void find_exception(const std::vector<std::string>& lines, RankFailure& failure) {
  std::optional<Frame> place;
  bool ignored = false;
  std::size_t lines_since = 0;
  for (const auto& line : lines) {
    if (!is_farewell(line)) ++lines_since;
    if (line.starts_with("Exception ignored")) {
      // What Python prints from destructors at exit is not why it exits.
      ignored = true;
    } else if (const auto frame = parse_frame(line)) {
      if (!place || is_library(*place) || !is_library(*frame)) place = frame;
    } else if (trim(line).starts_with("what():")) {
      failure.exception = trim(trim(line).substr(7));
      failure.location.clear();
      lines_since = 0;
    } else if (place && !line.starts_with(' ')) {
      if (!std::exchange(ignored, false)) {
        failure.exception = line;
        failure.location = location_of(*place);
        lines_since = 0;
      }
      place.reset();
    }
  }
  // The script went on, so it had caught the exception.
  if (lines_since <= longest_message) return;
  failure.exception.clear();
  failure.location.clear();
}

// Removes what faulthandler printed as the process died, and returns where that was.
std::string take_crash_location(std::vector<std::string>& lines) {
  const auto report = std::ranges::find_if(
      lines, [](const std::string& line) { return contains(line, "Fatal Python error: "); });
  std::optional<Frame> place;
  for (auto line = report; line != lines.end(); ++line) {
    const auto frame = parse_frame(*line);
    if (frame && (!place || (is_library(*place) && !is_library(*frame)))) place = frame;
  }
  if (!place) return "";
  lines.erase(report, lines.end());
  return location_of(*place);
}

bool means_lost_peer(std::string_view exception) {
  constexpr std::array signs{"connection closed by peer",    "connection reset by peer",
                             "remote process exited",        "ncclremoteerror",
                             "connection was likely closed", "failed to recv, got 0 bytes"};
  const std::string text = lowercase(exception);
  // The training library's words.
  if (contains(text, "lost a peer: rank ")) return true;
  // A download or a metrics upload loses its connection as an OSError of some kind.
  constexpr std::array sources{"runtimeerror", "torch.distributed", "c10d", "gloo", "nccl",
                               "horovod"};
  const auto is_in_text = [&](const char* word) { return contains(text, word); };
  return std::ranges::any_of(signs, is_in_text) && std::ranges::any_of(sources, is_in_text);
}

// Our own errors give the cause first, and advice on indented lines after it.
const std::string& last_words(const std::vector<std::string>& lines) {
  const auto backwards = std::views::reverse(lines);
  const auto start = std::ranges::find_if(
      backwards, [](const std::string& line) { return !line.starts_with("       "); });
  return start != backwards.end() && start->starts_with("error: ") ? *start : lines.back();
}

}  // namespace

RankFailure analyse_failure(int rank, ExitStatus status, std::string_view output_tail) {
  RankFailure failure{.rank = rank, .status = status};
  auto lines = plain_lines(output_tail);
  const std::string crash = status.shell_code() > 128 ? take_crash_location(lines) : "";
  // With any other ending, a traceback in the output is one that the script survived.
  if (status.code == 1 || status.signal == SIGABRT || status.signal == SIGINT) {
    find_exception(lines, failure);
  }
  if (!crash.empty()) failure.location = crash;
  // A C++ program may catch the error and print it.
  failure.lost_peer = means_lost_peer(
      failure.exception.empty() && !lines.empty() ? lines.back() : failure.exception);
  failure.exception = shorten(failure.exception, longest_cause);
  if (!lines.empty()) failure.last_line = shorten(trim(last_words(lines)), longest_cause);
  return failure;
}

const RankFailure& first_cause(std::span<const RankFailure> failures) {
  const auto culprit = std::ranges::find(failures, false, &RankFailure::lost_peer);
  return culprit != failures.end() ? *culprit : failures.front();
}

std::string describe(const RankFailure& failure, bool only_process) {
  const std::string who = only_process ? "the command" : fmt::format("rank {}", failure.rank);
  const std::string where = failure.location.empty() ? "" : " (" + failure.location + ")";
  if (!failure.exception.empty())
    return fmt::format("{} failed: {}{}", who, failure.exception, where);
  std::string text = who + " " + failure.status.describe() + where;
  if (failure.status.signal == SIGKILL)
    return text + (failure.oom_killed ? " (out of memory)" : "");
  if (!failure.last_line.empty()) text += "; its last line was: " + failure.last_line;
  return text;
}

}  // namespace inspan

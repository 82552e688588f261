#include "jobs/job/failure.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <ranges>
#include <vector>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/job/tracebacks.h"

namespace inspan {
namespace {

constexpr std::size_t longest_cause = 300;
constexpr std::size_t longest_message = 30;  // in lines

bool means_lost_peer(std::string_view exception) {
  constexpr std::array signs{"connection closed by peer",    "connection reset by peer",
                             "remote process exited",        "ncclremoteerror",
                             "connection was likely closed", "failed to recv, got 0 bytes",
                             "horovod has been shut down",   "horovodinternalerror"};
  const std::string text = lowercase(exception);
  // The training library's words.
  if (contains(text, "lost a peer: rank ")) return true;
  // A download or a metrics upload loses its connection as an OSError of some kind.
  constexpr std::array sources{"runtimeerror", "torch.distributed", "c10d", "gloo", "nccl",
                               "horovod"};
  const auto is_in_text = [&](const char* word) { return contains(text, word); };
  return std::ranges::any_of(signs, is_in_text) && std::ranges::any_of(sources, is_in_text);
}

// A launcher's exception that only says that a rank has failed.
bool is_launchers_report(const PrintedError& error) {
  constexpr std::array signs{"ChildFailedError", "CalledProcessError", "ProcessExitedException",
                             "Horovod detected that", "mpirun failed with"};
  return error.is_in_library &&
         std::ranges::any_of(signs, [&](const char* sign) { return contains(error.text, sign); });
}

// The last error, or among several ranks' the last that is one's own. Absent if the script went on
// after it, and so had caught it.
std::optional<PrintedError> cause_among(const std::vector<PrintedError>& errors, Writers writers) {
  std::optional<PrintedError> consequence;
  for (const PrintedError& error : std::views::reverse(errors)) {
    // A launcher's other ranks go on printing until it has stopped them.
    if (error.lines_after > (consequence ? 10 * longest_message : longest_message)) break;
    const bool is_victim = means_lost_peer(error.text);
    if (writers == Writers::one_rank || (!is_victim && !is_launchers_report(error))) return error;
    if (!consequence || is_victim) consequence = error;
  }
  return consequence;
}

// How a launcher says that a rank ended, where that is not by an exception or its own SIGTERM.
std::optional<ExitStatus> reported_ending(const std::vector<OutputLine>& lines) {
  struct Report {
    std::string_view before_number;
    bool is_signal;  // otherwise a status, which is negative for a signal
  };
  constexpr std::array reports{Report{"failed (exitcode: ", false},  // torchrun
                               Report{"  exitcode  : ", false},
                               Report{"exits with return code = ", false},  // DeepSpeed
                               Report{"exited on signal ", true},           // Open MPI
                               Report{" (signal ", true}};                  // MPICH
  for (const auto& [line, tag] : lines) {
    for (const auto& [marker, is_signal] : reports) {
      const auto at = line.find(marker);
      if (at == std::string::npos) continue;
      const auto rest = std::string_view(line).substr(at + marker.size());
      const auto number =
          parse_integer(rest.substr(0, rest.find_first_not_of("-0123456789"))).value_or(0);
      if (number == 0 || number < -NSIG || number > 255) continue;
      const int signal = static_cast<int>(is_signal ? number : std::max<std::int64_t>(-number, 0));
      if (signal == SIGTERM || (signal == 0 && number == 1)) continue;
      return signal != 0 ? ExitStatus{.signal = signal}
                         : ExitStatus{.code = static_cast<int>(number)};
    }
  }
  return std::nullopt;
}

// Our own errors give the cause first, and advice on indented lines after it.
const std::string& last_words(const std::vector<OutputLine>& lines) {
  const auto backwards = std::views::reverse(lines);
  // Hydra gives the cause, details of it, and then a hint.
  if (contains(lines.back().text, "HYDRA_FULL_ERROR=1")) {
    constexpr std::array causes{"Could not ",      "Error ",     "In '",
                                "Cannot ",         "Ambiguous ", "Missing ",
                                "Key '",           "Value '",    "no viable alternative",
                                "mismatched input"};
    for (const auto& line : std::span(lines).last(std::min<std::size_t>(lines.size(), 40))) {
      if (std::ranges::any_of(causes, [&](auto words) { return line.text.starts_with(words); }))
        return line.text;
    }
  }
  const auto start = std::ranges::find_if(
      backwards, [](const OutputLine& line) { return !line.text.starts_with("       "); });
  return (start != backwards.end() && start->text.starts_with("error: ") ? *start : lines.back())
      .text;
}

}  // namespace

RankFailure analyse_failure(int rank, ExitStatus status, std::string_view output_tail,
                            Writers writers) {
  RankFailure failure{.rank = rank, .status = status};
  auto lines = plain_lines(output_tail);
  auto ending = writers != Writers::one_rank ? reported_ending(lines) : std::nullopt;
  // mpirun exits as a shell would, and may wrap its report anywhere.
  if (!ending && writers == Writers::launcher && status.code > 128 && status.code < 128 + SIGTERM)
    ending = ExitStatus{.signal = status.code - 128};
  const auto [crash, crash_at] = find_crash(lines);
  const bool has_crashed = status.shell_code() > 128 || (ending && ending->signal != 0);
  if (has_crashed && !ending) lines.resize(crash_at);
  // With any other ending, a traceback in the output is one that the script survived.
  const bool may_have_raised = status.code == 1 || status.signal == SIGABRT ||
                               status.signal == SIGINT || writers == Writers::launcher;
  const auto cause = may_have_raised ? cause_among(find_errors(lines), writers) : std::nullopt;
  const bool is_own = cause && !means_lost_peer(cause->text) && !is_launchers_report(*cause);
  // After one rank's exception, the others may end in any way.
  if (ending && !is_own) {
    failure.exception = "one of its ranks " + ending->describe();
  } else if (cause) {
    failure.exception = cause->text;
    failure.location = cause->location;
  }
  // A rank that calls sys.exit, or whose arguments are wrong, prints its reason with no traceback.
  const bool has_exited =
      writers == Writers::launcher && !is_own && !has_crashed && (cause || ending);
  if (const auto said = has_exited ? last_line_of_ranks(lines, means_lost_peer) : "";
      !said.empty()) {
    failure.exception =
        fmt::format("one of its ranks {}; the ranks' last line was: {}",
                    ending ? ending->describe() : "ended early, with no traceback", said);
    failure.location.clear();
  }
  if (has_crashed && !crash.empty() && !(ending && is_own)) failure.location = crash;
  // A C++ program may catch the error and print it.
  failure.lost_peer = means_lost_peer(
      failure.exception.empty() && !lines.empty() ? lines.back().text : failure.exception);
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

#include "jobs/diagnose/stall.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"

namespace inspan {
namespace {

bool is_in_collective(const ProcessSample& process) {
  const Phase phase = phase_of(process.stack);
  // DDP waits for its all-reduce at the end of the backward pass.
  return phase == Phase::collective ||
         (phase == Phase::backward && process.rank && process.has_peers);
}

// Python's own helpers wait all day.
bool is_helper(const ProcessSample& process) {
  return std::ranges::any_of(process.stack, [](const Frame& frame) {
    return frame.file.ends_with("/resource_tracker.py") ||
           frame.file.ends_with("/_utils/worker.py");
  });
}

// A loader worker's frames inside its loop, if some are the user's: it is loading, not waiting.
std::span<const Frame> loading_frames(const ProcessSample& process) {
  const auto loop = std::ranges::find_if(
      process.stack, [](const Frame& frame) { return frame.file.ends_with("/_utils/worker.py"); });
  const std::span<const Frame> inside(process.stack.begin(), loop);
  if (loop == process.stack.end() || std::ranges::all_of(inside, is_library)) return {};
  return inside;
}

std::string name_of(const ProcessSample& process) {
  return process.rank ? fmt::format("rank {}", *process.rank)
                      : fmt::format("process {}", process.pid);
}

// The innermost frame, and the user's own frames above it.
std::string stack_text(std::span<const Frame> stack) {
  constexpr std::size_t most_frames = 8;
  std::string text;
  for (std::size_t shown = 0; const auto& frame : stack) {
    if ((shown > 0 && is_library(frame)) || shown == most_frames) continue;
    ++shown;
    text += "\n  " + to_string(frame);
  }
  return text;
}

std::string blame(const std::vector<std::string>& culprits) {
  if (culprits.empty()) {
    return "\nevery rank here waits in a collective: they may have called different ones, or wait "
           "for another node";
  }
  const bool one = culprits.size() == 1;
  return fmt::format("\n{} {} not in a collective, and the others wait for {}",
                     join(culprits, ", "), one ? "is" : "are", one ? "it" : "them");
}

std::string describe_loaders(std::span<const ProcessSample> processes) {
  std::set<std::string> reports;
  for (const auto& process : processes) {
    const auto frames = loading_frames(process);
    if (frames.empty()) continue;
    reports.insert(fmt::format("\na loader worker{}:{}",
                               process.rank ? " of " + name_of(process) : "", stack_text(frames)));
  }
  return fmt::to_string(fmt::join(reports, ""));
}

}  // namespace

bool made_progress(std::span<const ProcessSample> before, std::span<const ProcessSample> after,
                   Seconds elapsed) {
  // Above what Gloo's ticking thread or a metrics uploader takes.
  constexpr double busy_share = 0.05;
  if (before.size() != after.size()) return true;
  std::set<std::optional<int>> ranks;
  std::set<std::optional<int>> computing;
  bool someone_waits = false;
  for (const auto& now : after) {
    const auto then = std::ranges::find(before, now.pid, &ProcessSample::pid);
    if (then == before.end() || then->stack != now.stack) return true;
    const bool is_main = !now.stack.empty() && !is_helper(now);
    if (is_main && then->io_bytes != now.io_bytes) return true;
    const bool busy = now.cpu_time - then->cpu_time > busy_share * elapsed;
    if (busy && !is_main) return true;
    ranks.insert(now.rank);
    if (busy && !is_in_collective(now)) computing.insert(now.rank);
    someone_waits = someone_waits || is_in_collective(now);
  }
  // Staying busy on one line is work, unless it keeps another rank waiting.
  return computing.size() == ranks.size() && !someone_waits;
}

std::string describe_stall(std::span<const ProcessSample> processes) {
  std::vector<std::string> culprits;
  std::vector<std::pair<std::vector<std::string>, std::string>> groups;  // who, and their stack
  std::set<std::optional<int>> waiting;
  for (const auto& process : processes) {
    if (is_in_collective(process)) waiting.insert(process.rank);
  }
  for (const auto& process : processes) {
    if (!process.stopped && (process.stack.empty() || is_helper(process))) continue;
    const bool waits = !process.stopped && is_in_collective(process);
    const bool is_parent = contains(stack_text(process.stack), "/selectors.py:") && !process.rank;
    if (!waits && !is_parent && std::ranges::count(culprits, name_of(process)) == 0 &&
        (process.stopped || !process.rank || !waiting.contains(process.rank))) {
      culprits.push_back(name_of(process));
    }
    const std::string text =
        process.stopped ? ": stopped by a signal"
                        : (waits ? ", waiting in a collective:" : ":") + stack_text(process.stack);
    auto group = std::ranges::find(groups, text, &decltype(groups)::value_type::second);
    if (group == groups.end()) group = groups.insert(group, {{}, text});
    group->first.push_back(name_of(process));
  }
  std::string report = waiting.empty() ? "" : blame(culprits);
  for (const auto& [names, text] : groups) report += "\n" + join(names, ", ") + text;
  return report + describe_loaders(processes);
}

}  // namespace inspan

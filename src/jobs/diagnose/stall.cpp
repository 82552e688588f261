#include "jobs/diagnose/stall.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "jobs/diagnose/activity.h"

namespace inspan {
namespace {

// Less than this share of a core is no work: Gloo's ticking thread or a metrics uploader takes it.
constexpr double busy_share = 0.05;

bool is_stopped(const ProcessReading& process) {
  return process.wait == Wait::stopped;
}

bool is_in_collective(const ProcessReading& process) {
  // DDP waits for its all-reduce at the end of the backward pass.
  return process.phase == Phase::collective ||
         (process.phase == Phase::backward && process.has_peers);
}

bool is_at_work(const GpuReading& gpu) {
  // A CUDA context takes more, so a GPU with less is busy for someone else, such as a desktop. The
  // memory tells this even where the driver names no process.
  constexpr Bytes least_for_a_context = 64 * mebibyte;
  const Occupancy& occupancy = gpu.occupancy;
  const bool is_open = !occupancy.processes || !occupancy.processes->empty() ||
                       occupancy.memory_used.value_or(gibibyte) >= least_for_a_context;
  return is_open && gpu.sensors.utilization_percent >= 5U && !is_spinning(gpu.sensors) &&
         !gpu.is_shared;
}

// Whether its CPU time is only that of waiting for a GPU, which in turn waits for a peer.
bool spins_for_a_gpu(const ProcessReading& process, const Sample& sample) {
  return std::ranges::any_of(sample.gpus, [&](const GpuReading& gpu) {
    const auto users = gpu.occupancy.processes.value_or(std::vector<GpuProcess>());
    // With no peer in sight, small kernels are the likelier cause, unless it draws very little.
    const bool is_alone = !process.has_peers && sample.gpus.size() == 1;
    if (is_alone &&
        gpu.sensors.power_watts.value_or(0) > 0.85 * most_watts_while_spinning(gpu.sensors))
      return false;
    return is_spinning(gpu.sensors) &&
           (users.empty() || std::ranges::count(users, process.pid, &GpuProcess::pid) > 0);
  });
}

bool descends_from(const Sample& sample, const ProcessReading& process, pid_t ancestor) {
  // Parents come first, so one pass backwards meets them all.
  pid_t parent = process.parent;
  for (const auto& other : std::views::reverse(sample.processes)) {
    if (parent == ancestor) break;
    if (other.pid == parent) parent = other.parent;
  }
  return parent == ancestor;
}

// Whether its reading, writing or moving on is the job's. That of launchers and uploaders is not.
bool works_for_the_job(const ProcessReading& process, const Sample& sample, const Roles& roles) {
  if (roles.trainers.contains(process.pid) || roles.workers.contains(process.pid)) return true;
  const bool is_waited_for = std::ranges::any_of(sample.processes, [&](const auto& other) {
    return other.waits_for_child && descends_from(sample, process, other.pid);
  });
  const bool is_launcher = std::ranges::any_of(sample.processes, [&](const auto& other) {
    return roles.trainers.contains(other.pid) && descends_from(sample, other, process.pid);
  });
  return !is_launcher && (is_waited_for || process.phase != Phase::unknown);
}

bool shows_progress(const Sample& sample, const Roles& roles) {
  if (std::ranges::any_of(sample.gpus, is_at_work)) return true;
  const auto has_role = [&](pid_t pid) {
    return roles.trainers.contains(pid) || roles.workers.contains(pid);
  };
  const auto computes = [&](const ProcessReading& process) {
    const Seconds busy = busy_share * sample.elapsed;
    // The main thread of a trainer or a worker does no background chores, so half is enough there.
    return process.cpu > busy ||
           (has_role(process.pid) && std::min(process.main_demand, process.cpu) > busy / 2);
  };
  const bool on_gpus = !sample.gpus.empty() || !sample.gpu_problem.empty();
  const bool a_rank_waits = std::ranges::any_of(sample.processes, [&](const auto& process) {
    // On CPUs, a backward pass that computes is not waiting yet.
    return is_in_collective(process) &&
           (process.phase == Phase::collective || on_gpus || !computes(process));
  });
  return std::ranges::any_of(sample.processes, [&](const ProcessReading& process) {
    if (process.was_active && works_for_the_job(process, sample, roles)) return true;
    if (!process.is_helper && process.age < sample.elapsed) return true;
    // Staying busy on one line of Python is work, unless another rank waits for it.
    const bool holds_others_up = a_rank_waits && process.phase != Phase::unknown &&
                                 !process.has_new_stack && !roles.workers.contains(process.pid);
    return computes(process) && !holds_others_up && !spins_for_a_gpu(process, sample);
  });
}

// Python's own helpers wait all day.
bool is_pythons_own(const ProcessReading& process) {
  return std::ranges::any_of(process.stack, [](const Frame& frame) {
    return frame.file.ends_with("/resource_tracker.py") ||
           frame.file.ends_with("/_utils/worker.py");
  });
}

// A loader worker's frames inside its loop, if some are the user's: it is loading, not waiting.
std::span<const Frame> loading_frames(const ProcessReading& process) {
  const auto loop = std::ranges::find_if(
      process.stack, [](const Frame& frame) { return frame.file.ends_with("/_utils/worker.py"); });
  const std::span<const Frame> inside(process.stack.begin(), loop);
  if (loop == process.stack.end() || std::ranges::all_of(inside, is_library)) return {};
  return inside;
}

std::string name_of(const ProcessReading& process) {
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

std::string name_culprits(const std::vector<std::string>& culprits) {
  if (culprits.empty()) {
    return "\nevery rank here waits in a collective: they may have called different ones, or wait "
           "for another node";
  }
  const bool one = culprits.size() == 1;
  return fmt::format("\n{} {} not in a collective, and the others wait for {}",
                     join(culprits, ", "), one ? "is" : "are", one ? "it" : "them");
}

std::string describe_loaders(std::span<const ProcessReading> processes) {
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

std::span<const Sample> samples_without_progress(std::span<const Sample> samples,
                                                 const Roles& roles) {
  std::size_t count = 0;
  while (count < samples.size() && !shows_progress(samples[samples.size() - count - 1], roles))
    ++count;

  // A worker that keeps waking is getting somewhere. So may a trainer whose reads we cannot see.
  Seconds span{};
  std::map<pid_t, double> turns;
  for (const auto& sample : samples.last(count)) {
    span += sample.elapsed;
    for (const auto& process : sample.processes) {
      const bool is_hidden =
          process.is_private && process.wait != Wait::none && roles.trainers.contains(process.pid);
      // Another copy of the trainer may be a monitor. Where it has a stack, that says more.
      const bool loads = roles.workers.contains(process.pid) &&
                         (process.is_named_worker() || process.phase == Phase::unknown);
      if (is_hidden || loads) turns[process.pid] += static_cast<double>(process.main_turns);
    }
  }
  const auto wakes = [&](const auto& entry) { return entry.second > 2 + span.count(); };
  return samples.last(std::ranges::any_of(turns, wakes) ? 0 : count);
}

std::string describe_stall(std::span<const ProcessReading> processes) {
  std::vector<std::string> culprits;
  std::vector<std::pair<std::vector<std::string>, std::string>> groups;  // who, and their stack
  std::set<std::optional<int>> waiting;
  for (const auto& process : processes) {
    if (is_in_collective(process)) waiting.insert(process.rank);
  }
  for (const auto& process : processes) {
    if (!is_stopped(process) && (process.stack.empty() || is_pythons_own(process))) continue;
    const bool waits = !is_stopped(process) && is_in_collective(process);
    const bool is_parent = contains(stack_text(process.stack), "/selectors.py:") && !process.rank;
    if (!waits && !is_parent && std::ranges::count(culprits, name_of(process)) == 0 &&
        (is_stopped(process) || !process.rank || !waiting.contains(process.rank))) {
      culprits.push_back(name_of(process));
    }
    const std::string text = is_stopped(process) ? ": stopped by a signal"
                                                 : (waits ? ", waiting in a collective:" : ":") +
                                                       stack_text(process.stack);
    auto group = std::ranges::find(groups, text, &decltype(groups)::value_type::second);
    if (group == groups.end()) group = groups.insert(group, {{}, text});
    group->first.push_back(name_of(process));
  }
  std::string report = waiting.empty() ? "" : name_culprits(culprits);
  for (const auto& [names, text] : groups) report += "\n" + join(names, ", ") + text;
  return report + describe_loaders(processes);
}

}  // namespace inspan

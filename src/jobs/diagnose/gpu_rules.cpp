#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "jobs/diagnose/misuse.h"
#include "jobs/diagnose/rules.h"

namespace inspan {
namespace {

// "GPU 1" or "GPUs 1,2".
std::string named(const std::vector<int>& indices) {
  return fmt::format("GPU{} {}", indices.size() == 1 ? "" : "s", fmt::join(indices, ","));
}

// The two GPUs in use that have most of something.
template <typename Measure>
std::pair<const GpuActivity*, const GpuActivity*> top_two(const Activity& activity,
                                                          Measure measure) {
  std::vector<const GpuActivity*> used;
  for (const auto& gpu : activity.gpus) {
    // A context alone, with no work, is `idle_gpu`'s business.
    if (measure(gpu) && (gpu.peak_busy > 0 || gpu.memory > gibibyte)) used.push_back(&gpu);
  }
  if (used.size() < 2) return {};
  std::ranges::stable_sort(used, std::greater(),
                           [&](const GpuActivity* gpu) { return measure(*gpu); });
  return {used[0], used[1]};
}

}  // namespace

std::string describe_load(const GpuActivity& gpu) {
  return fmt::format("GPU {} is {} busy", gpu.index, percent(gpu.busy.value_or(0)));
}

std::optional<Finding> outside_lease(const Activity& activity, Strictness /*strictness*/) {
  std::vector<int> used;
  bool intrudes = false;
  for (const auto& gpu : activity.gpus) {
    // A process outside Inspan is at fault only on a GPU that someone has leased.
    if (gpu.leased_by == LeasedBy::own || (gpu.leased_by == LeasedBy::none && !activity.has_lease))
      continue;
    used.push_back(gpu.index);
    intrudes = intrudes || gpu.leased_by == LeasedBy::other;
  }
  if (used.empty()) return std::nullopt;
  return Finding{.kind = "outside-lease",
                 .evidence = fmt::format("it computes on {}, which {}", named(used),
                                         intrudes ? "another job has leased" : "it has not leased"),
                 .advice = activity.has_lease
                               ? std::string(keep_to_lease)
                               : "start it with inspan run, which waits for GPUs that are free"};
}

std::optional<Finding> over_share(const Activity& activity, Strictness /*strictness*/) {
  for (const auto& gpu : activity.gpus) {
    if (gpu.share == 0 || gpu.memory <= gpu.share) continue;
    return Finding{
        .kind = "over-share",
        .evidence = "it " + describe_excess(gpu.index, gpu.memory.value_or(0), gpu.share),
        .advice = std::string(keep_to_share)};
  }
  return std::nullopt;
}

std::optional<Finding> throttled(const Activity& activity, Strictness strictness) {
  std::vector<int> indices;
  const GpuActivity* worst = nullptr;
  for (const auto& gpu : activity.gpus) {
    if (!strictness.at_least(1 - gpu.throttles.share(Throttle::none), 0.5)) continue;
    indices.push_back(gpu.index);
    if (worst == nullptr || gpu.last.clock_percent < worst->last.clock_percent) worst = &gpu;
  }
  if (worst == nullptr) return std::nullopt;
  const Sensors& sensors = worst->last;
  Finding finding{.kind = "throttled"};
  std::string cause = "its hardware brake";
  finding.advice =
      "have the power supply and the cooling checked; nvidia-smi -q -d PERFORMANCE shows more";
  if (worst->throttles.share(Throttle::heat) > 0) {
    cause = sensors.celsius ? fmt::format("heat ({}C)", *sensors.celsius) : "heat";
    finding.advice = "have its fans and airflow checked, or take a cooler GPU with --devices";
  } else if (worst->throttles.share(Throttle::hardware) == 0) {
    cause = sensors.power_limit_watts
                ? fmt::format("its power limit ({}W)", *sensors.power_limit_watts)
                : "its power limit";
    finding.advice =
        "ask an administrator whether the limit can be raised (nvidia-smi -pl), or take another "
        "GPU with --devices";
  }
  finding.evidence = fmt::format("GPU {} is slowed by {} {} of the time", worst->index, cause,
                                 percent(1 - worst->throttles.share(Throttle::none)));
  if (sensors.clock_percent)
    finding.evidence += fmt::format(", to {}% of its top clock", *sensors.clock_percent);
  if (indices.size() > 1) finding.evidence += fmt::format("; {} are throttled", named(indices));
  return finding;
}

std::optional<Finding> imbalanced(const Activity& activity, Strictness strictness) {
  std::vector<std::string> evidence;
  const GpuActivity* loaded = nullptr;
  if (const auto [first, second] =
          top_two(activity, [](const GpuActivity& gpu) { return gpu.busy; });
      first != nullptr && first->spinning < 0.5 &&
      strictness.at_least(first->busy.value_or(0), std::max(0.4, 2 * second->busy.value_or(0)))) {
    evidence.push_back(fmt::format("{}, and no other more than {}", describe_load(*first),
                                   percent(second->busy.value_or(0))));
    loaded = first;
  }
  if (const auto [first, second] =
          top_two(activity, [](const GpuActivity& gpu) { return gpu.memory; });
      first != nullptr) {
    const Bytes most = first->memory.value_or(0);
    const Bytes next = second->memory.value_or(0);
    if (most >= std::max(2 * next, next + (2 * gibibyte))) {
      evidence.push_back(fmt::format("GPU {} holds {}, and no other more than {}", first->index,
                                     format_bytes(most), format_bytes(next)));
      loaded = first;
    }
  }
  if (loaded == nullptr) return std::nullopt;
  std::string advice = "give each rank an equal share of the model and the data";
  if (activity.trainers.size() == 1) {
    advice = fmt::format(
        "DataParallel gathers everything on one GPU: use DistributedDataParallel with inspan run "
        "-g {}; "
        "if the model is split by hand, split it evenly",
        activity.gpus.size());
  } else if (loaded->users.size() > 1) {
    advice = fmt::format("{} processes use GPU {}: {}, and load checkpoints with map_location",
                         loaded->users.size(), loaded->index, pick_own_gpu);
  }
  return Finding{.kind = "imbalanced", .evidence = join(evidence, "; "), .advice = advice};
}

std::optional<Finding> idle_gpu(const Activity& activity, Strictness /*strictness*/) {
  std::vector<int> idle;
  Bytes held = 0;
  bool is_opened = false;
  for (const auto& gpu : activity.gpus) {
    const bool looks_empty = gpu.users.empty() && gpu.memory && gpu.memory < gibibyte;
    if (!gpu.problem.empty() || (gpu.busy ? gpu.peak_busy > 0.01 : !looks_empty)) continue;
    idle.push_back(gpu.index);
    is_opened = is_opened || !gpu.users.empty() || gpu.memory > gibibyte;
    held += gpu.memory.value_or(0);
  }
  if (idle.empty()) return std::nullopt;
  Finding finding{.kind = "idle-gpu"};
  finding.evidence =
      fmt::format("{} ran nothing for {}, {}", named(idle), format_duration(activity.span),
                  is_opened ? "while the job holds " + format_bytes(held) + " there"
                            : "and no process of the job has opened " +
                                  std::string(idle.size() == 1 ? "it" : "them"));
  const std::size_t used = activity.gpus.size() - idle.size();
  if (used > 0) {
    finding.advice =
        activity.trainers.size() > used
            ? std::string(pick_own_gpu)
            : fmt::format("take only what it uses (-g {}), or train with DistributedDataParallel",
                          used);
  } else if (is_opened) {
    finding.advice = "if it has finished, as in a notebook, end it so that others can have the GPU";
  } else {
    finding.advice =
        "unless it is still preparing its data, move the model to the GPU (inspan doctor checks "
        "that PyTorch can), or run it with --cpu";
  }
  return finding;
}

}  // namespace inspan

#pragma once

#include <optional>
#include <span>
#include <string>

#include "jobs/diagnose/activity.h"
#include "jobs/diagnose/finding.h"

// One function for each kind of finding. docs/diagnosis.md lists their thresholds.
namespace inspan {

// A finding has to meet its thresholds in full over the whole watch, and at a lower `height` in
// each part of the watch.
struct Strictness {
  double height = 1;

  bool at_least(double value, double threshold) const { return value >= threshold * height; }
  bool at_most(double value, double threshold) const { return value * height <= threshold; }
};

using Rule = std::optional<Finding> (*)(const Activity&, Strictness);

// host_rules.cpp
std::optional<Finding> loader_cpu(const Activity& activity, Strictness strictness);
std::optional<Finding> loader_io(const Activity& activity, Strictness strictness);
std::optional<Finding> oversubscribed(const Activity& activity, Strictness strictness);
std::optional<Finding> host_bound(const Activity& activity, Strictness strictness);

// gpu_rules.cpp
std::optional<Finding> outside_lease(const Activity& activity, Strictness strictness);
std::optional<Finding> over_share(const Activity& activity, Strictness strictness);
std::optional<Finding> throttled(const Activity& activity, Strictness strictness);
std::optional<Finding> imbalanced(const Activity& activity, Strictness strictness);
std::optional<Finding> idle_gpu(const Activity& activity, Strictness strictness);

// progress_rules.cpp
std::optional<Finding> straggler(const Activity& activity, Strictness strictness);
// From the activity of the samples without progress.
Finding stalled(const Activity& quiet);

// memory_rule.cpp
struct MemoryTrend {
  std::optional<Finding> finding;
  bool is_urgent = false;       // it runs out soon enough to come before any other finding
  bool may_be_warm_up = false;  // it is steep, but still short and small
  std::string suspicion;        // set if it rises, but has not for long enough
  std::string hint;             // set if it has risen a little, as in most young jobs
};
// An allocator may take 20 s to fill its pools.
inline constexpr Seconds slow_growth_shows_in = 25s;
// The samples may be far apart.
MemoryTrend memory_growth(std::span<const Sample> samples);

// ", mostly at train.py:17 in step", or nothing without stacks.
std::string mostly_at(const TrainerActivity& trainer);
// "the main thread" or "the main thread of rank 1".
std::string main_thread_of(const TrainerActivity& trainer, const Activity& activity);
// "GPU 0 is 34% busy".
std::string describe_load(const GpuActivity& gpu);

}  // namespace inspan

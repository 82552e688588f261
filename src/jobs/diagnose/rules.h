#pragma once

#include <optional>
#include <span>
#include <string>

#include "jobs/diagnose/activity.h"
#include "jobs/diagnose/finding.h"

// One function for each kind of finding. docs/diagnosis.md lists their thresholds.
namespace inspan {

// A finding has to clear the full bar over the whole watch, and a lower one in each part of it.
struct Bar {
  double height = 1;

  bool at_least(double value, double threshold) const { return value >= threshold * height; }
  bool at_most(double value, double threshold) const { return value * height <= threshold; }
};

using Rule = std::optional<Finding> (*)(const Activity&, Bar);

// host_rules.cpp
std::optional<Finding> loader_cpu(const Activity& activity, Bar bar);
std::optional<Finding> loader_io(const Activity& activity, Bar bar);
std::optional<Finding> oversubscribed(const Activity& activity, Bar bar);
std::optional<Finding> host_bound(const Activity& activity, Bar bar);

// gpu_rules.cpp
std::optional<Finding> outside_lease(const Activity& activity, Bar bar);
std::optional<Finding> throttled(const Activity& activity, Bar bar);
std::optional<Finding> imbalanced(const Activity& activity, Bar bar);
std::optional<Finding> idle_gpu(const Activity& activity, Bar bar);

// progress_rules.cpp
std::optional<Finding> straggler(const Activity& activity, Bar bar);
// The last samples, in which the job did nothing.
std::span<const Sample> quiet_tail(std::span<const Sample> samples, const Roles& roles);
// From the activity of those.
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

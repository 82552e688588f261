#include <map>

#include <fmt/format.h>

#include "base/text.h"
#include "jobs/diagnose/rules.h"

namespace inspan {
namespace {

constexpr std::string_view check_collectives =
    "check that every rank takes the same number of steps and calls the same collectives";

// A GPU on which a rank waits for the others looks fully busy, and the late one's does not.
double waiting_on_gpu(const GpuActivity& gpu, const Activity& activity) {
  double waiting = 0;
  for (const auto& other : activity.gpus) {
    if (!gpu.busy || !other.busy || &other == &gpu) continue;
    const bool differs = other.busy < 0.9 || other.power > 1.3 * gpu.power.value_or(1) ||
                         other.throttles.share(Throttle::none) < 0.5;
    if (differs) waiting = std::max(waiting, gpu.spinning);
    if (gpu.busy >= 0.95 && gpu.power && gpu.power < 0.7 && activity.trainers.size() > 1) {
      waiting = std::max(waiting, *gpu.busy - *other.busy);
    }
  }
  return waiting;
}

double waiting_on_cpu(const TrainerActivity& trainer) {
  // Gloo waits on a lock, and so does a trainer for its pinning thread.
  const double share = trainer.waits.kinds.share(Wait::lock, Wait::hidden);
  const double elsewhere = trainer.phases.share(Phase::loading, Phase::other);
  return std::min(trainer.asleep() * share, 1 - elsewhere);
}

// The index of the one who waits least, if the others mostly wait much more.
std::optional<std::size_t> odd_one_out(const std::vector<double>& waiting, Strictness strictness) {
  if (waiting.size() < 2) return std::nullopt;
  auto sorted = waiting;
  std::ranges::sort(sorted);
  if (!strictness.at_least(sorted[sorted.size() / 2] - sorted.front(), 0.35)) return std::nullopt;
  return std::ranges::min_element(waiting) - waiting.begin();
}

std::string doing(const TrainerActivity& trainer) {
  const Wait wait = trainer.waits.kinds.commonest();
  if (wait == Wait::stopped) return "is stopped by a signal";
  if (trainer.busy >= 0.5)
    return fmt::format("is {} busy{}", percent(trainer.busy), mostly_at(trainer));
  const std::map<Wait, std::string> causes{
      {Wait::storage, "waits for storage"},
      {Wait::timer, "sleeps"},
      {Wait::network, "waits for the network"},
      {Wait::pipe, "waits for a pipe"},
      {Wait::lock, trainer.has_peers && trainer.phases.commonest() != Phase::other
                       ? "waits for its peers"
                       : "waits for a lock"}};
  std::string text = causes.contains(wait) ? causes.at(wait) : "waits";
  if (wait == Wait::storage && !trainer.waits.storage.empty())
    text += " (" + trainer.waits.storage.commonest() + ")";
  if (trainer.phases.commonest() == Phase::loading) text = "waits for its loader";
  if (trainer.phases.commonest() == Phase::collective) text = "waits in a collective";
  return text + mostly_at(trainer);
}

Finding blame(const std::string& who, const std::string& evidence) {
  return {.kind = "straggler",
          .evidence = evidence,
          .advice = fmt::format("find what only {} does (logging, saving, evaluation, longer "
                                "samples, a slower loader or GPU), "
                                "and share it out or take it off the step",
                                who)};
}

std::optional<Finding> gpu_straggler(const Activity& activity, Strictness strictness) {
  std::vector<const GpuActivity*> gpus;
  std::vector<double> waiting;
  for (const auto& gpu : activity.gpus) {
    if (gpu.users.empty() && gpu.peak_busy == 0 && gpu.memory < gibibyte) continue;
    gpus.push_back(&gpu);
    waiting.push_back(waiting_on_gpu(gpu, activity));
  }
  const auto late = odd_one_out(waiting, strictness);
  if (!late) return std::nullopt;
  const GpuActivity& slow = *gpus[*late];
  const GpuActivity& other = *gpus[std::ranges::max_element(waiting) - waiting.begin()];
  const auto state = [](const GpuActivity& gpu) {
    return describe_load(gpu) +
           (gpu.power ? " at " + percent(*gpu.power) + " of its power limit" : "");
  };
  const std::string readings =
      fmt::format("{}, as when it waits for a peer, while {}", state(other), state(slow));
  const auto owner = std::ranges::find_if(
      activity.trainers, [&](const auto& trainer) { return slow.is_used_by(trainer.pid); });
  if (owner == activity.trainers.end() || activity.trainers.size() == 1) {
    const std::string who = fmt::format("the rank on GPU {}", slow.index);
    return blame(who, fmt::format("the others wait for {}: {}", who, readings));
  }
  return blame(owner->name, fmt::format("the others wait for {}, which {}: {}", owner->name,
                                        doing(*owner), readings));
}

}  // namespace

std::optional<Finding> straggler(const Activity& activity, Strictness strictness) {
  if (auto finding = gpu_straggler(activity, strictness)) return finding;
  std::vector<const TrainerActivity*> ranks;
  std::vector<double> waiting;
  for (const auto& trainer : activity.trainers) {
    if (!trainer.has_peers || activity.keeps_gpus_fed(trainer)) continue;
    ranks.push_back(&trainer);
    waiting.push_back(waiting_on_cpu(trainer));
  }
  const auto late = odd_one_out(waiting, strictness);
  if (!late) return std::nullopt;
  const TrainerActivity& slow = *ranks[*late];
  return blame(slow.name, fmt::format("the other ranks wait up to {} of the time for {}, which {}",
                                      percent(std::ranges::max(waiting)), slow.name, doing(slow)));
}

Finding stalled(const Activity& quiet) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;  // what they do, and who
  bool any_is_stopped = false;
  bool is_on_storage = false;
  for (const auto& trainer : quiet.trainers) {
    const bool spins = trainer.busy >= 0.5;
    const std::string text = spins ? "spins" + mostly_at(trainer) : doing(trainer);
    auto group = std::ranges::find(groups, text, &decltype(groups)::value_type::first);
    if (group == groups.end()) group = groups.insert(group, {text, {}});
    group->second.push_back(trainer.name);
    any_is_stopped = any_is_stopped || trainer.waits.kinds.commonest() == Wait::stopped;
    is_on_storage = is_on_storage || trainer.waits.kinds.commonest() == Wait::storage ||
                    trainer.loader.waits.kinds.share(Wait::storage) > 0;
  }
  Finding finding{.kind = "stalled",
                  .evidence = "it has not computed, read or written for at least " +
                              format_duration(quiet.span)};
  for (const auto& [text, names] : groups)
    finding.evidence +=
        fmt::format("; {}{} {}", names.size() > 1 ? "each of " : "", join(names, ", "), text);
  const auto spinner =
      std::ranges::find_if(quiet.gpus, [](const auto& gpu) { return gpu.spinning >= 0.5; });
  if (spinner != quiet.gpus.end()) {
    finding.evidence +=
        fmt::format("; {} at only {} of its power limit, as when it waits for a peer",
                    describe_load(*spinner), percent(spinner->power.value_or(0)));
  }
  if (any_is_stopped) {
    finding.advice = "continue it with fg or kill -CONT";
  } else if (is_on_storage) {
    finding.advice = "check that the disk or the file server still answers";
  } else if (std::ranges::any_of(quiet.trainers, [](const auto& trainer) {
               return trainer.phases.commonest() == Phase::loading;
             })) {
    finding.advice =
        "its loader is stuck: num_workers=0 shows where, and a lock that was held when the workers "
        "were forked is a common cause";
  } else {
    const bool has_peers = spinner != quiet.gpus.end() ||
                           std::ranges::any_of(quiet.trainers, &TrainerActivity::has_peers);
    finding.advice =
        fmt::format("{}; inspan run --stall-timeout shows the stacks of such a job, and ends it",
                    has_peers ? check_collectives : "unless it is meant to wait, restart it");
  }
  return finding;
}

}  // namespace inspan

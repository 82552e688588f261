#include "jobs/diagnose/diagnose.h"

#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "jobs/diagnose/rules.h"
#include "jobs/diagnose/stall.h"

namespace inspan {
namespace {

constexpr Seconds shortest_watch = 0.9s;
constexpr std::size_t fewest_samples = 6;
constexpr Seconds shortest_stall = 1.8s;
// After a job has been seen at work, a shorter silence is taken for a pause.
constexpr Seconds longest_pause = 9s;
constexpr Seconds longest_loading = 14s;

// Causes come before their effects.
constexpr std::array<Rule, 10> rules{outside_lease, over_share, throttled,      loader_cpu,
                                     loader_io,     straggler,  oversubscribed, imbalanced,
                                     host_bound,    idle_gpu};

Seconds span_of(std::span<const Sample> samples) {
  Seconds span{};
  for (const auto& sample : samples) span += sample.elapsed;
  return span;
}

bool is_young(const Sample& sample, const Roles& roles) {
  return std::ranges::any_of(sample.processes, [&](const ProcessReading& process) {
    return roles.trainers.contains(process.pid) && process.age < 2min;
  });
}

// Starting looks like many faults: the GPU idles, the main thread is busy, and memory rises.
std::span<const Sample> after_start(std::span<const Sample> samples, const Roles& roles) {
  const auto gpu_users = [](const Sample& sample) {
    std::size_t count = 0;
    for (const auto& gpu : sample.gpus)
      count += gpu.occupancy.processes ? gpu.occupancy.processes->size() : 0;
    return count;
  };
  for (std::size_t end = samples.size(); end > 0; --end) {
    const Sample& sample = samples[end - 1];

    bool sets_up = end > 1 && gpu_users(sample) > gpu_users(samples[end - 2]);
    for (const auto& process : sample.processes) {
      const bool trains = roles.trainers.contains(process.pid);

      sets_up = sets_up || (process.loads_code && (trains || roles.workers.contains(process.pid)));
    }
    if (sets_up && is_young(sample, roles)) return samples.subspan(end);
  }
  return samples;
}

bool has(const Diagnosis& diagnosis, std::string_view kinds) {
  return std::ranges::any_of(
      diagnosis.findings, [&](const Finding& finding) { return is_one_of(finding.kind, kinds); });
}

void apply_rules(std::span<const Sample> samples, const Roles& roles, const Activity& whole,
                 Diagnosis& diagnosis) {
  const std::size_t third = samples.size() / 3;
  const std::array parts{summarise(samples.first(third), roles),
                         summarise(samples.subspan(third, samples.size() - (2 * third)), roles),
                         summarise(samples.last(third), roles)};
  for (const Rule rule : rules) {
    const auto finding = rule(whole, {});
    const auto holds_in = [&](const Activity& part) {
      return rule(part, {.height = 0.6}).has_value();
    };
    // An evaluation or a checkpoint fills only a part of the watch. A trespass needs no second
    // look.
    if (finding &&
        (rule == outside_lease || rule == over_share || std::ranges::all_of(parts, holds_in))) {
      diagnosis.findings.push_back(*finding);
    } else if (const auto lately = rule(parts.back(), {})) {
      diagnosis.doubt(fmt::format("only lately, so it may be a passing phase ({}): {}",
                                  lately->kind, lately->evidence),
                      5s);
    } else if (finding) {
      diagnosis.notes.push_back(
          fmt::format("only in a part of the time ({}): {}", finding->kind, finding->evidence));
    }
  }
  // A GPU that the job has opened and starves is explained by why it starves.
  const bool all_opened =
      std::ranges::none_of(whole.gpus, [](const GpuActivity& gpu) { return gpu.users.empty(); });
  if (all_opened && has(diagnosis, "loader-cpu loader-io host-bound straggler")) {
    std::erase_if(diagnosis.findings,
                  [](const Finding& finding) { return finding.kind == "idle-gpu"; });
  }
}

void look_for_stall(std::span<const Sample> samples, const Roles& roles, const Activity& whole,
                    Diagnosis& diagnosis) {
  const auto quiet = samples_without_progress(samples, roles);
  const Seconds span = span_of(quiet);
  const Seconds most_of_it = 0.75 * whole.span;
  if (span < std::max(shortest_stall, std::min(longest_pause, most_of_it))) {
    if (span >= std::min<Seconds>(1s, most_of_it)) {
      diagnosis.doubt(fmt::format("it has done nothing in the last {}, which may be a pause",
                                  format_duration(span)),
                      longest_pause - span);
    }
    return;
  }
  auto& findings = diagnosis.findings;
  // These describe a job that moves.
  std::erase_if(findings, [](const Finding& finding) {
    return is_one_of(finding.kind, "loader-cpu host-bound");
  });
  for (auto& finding : findings) {
    if (finding.kind == "straggler")
      finding.advice = "find why it never joins the collective that the others are in";
  }
  const bool never_opened =
      !whole.gpus.empty() && std::ranges::all_of(whole.gpus, [](const GpuActivity& gpu) {
        return gpu.users.empty() && gpu.peak_busy == 0 && gpu.memory < gibibyte;
      });
  // As a notebook does, where a job that hangs waits for a lock or for its loader.
  const TrainerActivity& first = whole.trainers.front();
  const bool rests =
      first.loader.workers == 0 &&
      first.waits.kinds.share(Wait::poll, Wait::timer, Wait::pipe, Wait::hidden) > 0.5;
  const bool is_merely_idle =
      whole.trainers.size() == 1 && has(diagnosis, "idle-gpu") && (never_opened || rests);
  findings.insert(is_merely_idle ? findings.end() : findings.begin(),
                  stalled(summarise(quiet, roles)));
  if (span < longest_pause && first.waits.kinds.commonest() != Wait::stopped) {
    diagnosis.doubt(fmt::format("{} without progress may still be a pause", format_duration(span)),
                    longest_pause - span);
  }
}

// What keeps us from calling a job healthy, although no rule holds.
void look_for_unexplained(const Activity& activity, Diagnosis& diagnosis) {
  for (const auto& gpu : activity.gpus) {
    if (gpu.spinning >= 0.5) {
      return diagnosis.doubt(
          fmt::format("{} at only {} of its power limit: it runs small kernels, or waits for peers "
                      "or another node",
                      describe_load(gpu), percent(gpu.power.value_or(0))));
    }
    if (gpu.busy && gpu.busy <= 0.7)
      return diagnosis.doubt(describe_load(gpu) + ", and no known cause fits");
  }
  const auto sleeps = [](const TrainerActivity& trainer) { return trainer.demand < 0.3; };
  if (activity.gpus.empty() && std::ranges::all_of(activity.trainers, sleeps)) {
    const TrainerActivity& trainer = activity.trainers.front();
    diagnosis.doubt(fmt::format("{} sleeps {} of the time{}, and no known cause fits",
                                main_thread_of(trainer, activity), percent(trainer.asleep()),
                                mostly_at(trainer)));
  }
}

void note_blind_spots(const Sample& last, const Activity& activity, Diagnosis& diagnosis) {
  if (!last.gpu_problem.empty()) diagnosis.doubt(last.gpu_problem);
  for (const auto& gpu : activity.gpus) {
    if (gpu.share > 0) {
      diagnosis.notes.push_back(fmt::format("it has a share of {} on GPU {}, and holds {}",
                                            format_bytes(gpu.share), gpu.index,
                                            format_bytes(gpu.memory.value_or(0))));
    }
    if (gpu.is_shared)
      diagnosis.notes.push_back(
          fmt::format("another job computes on GPU {} too, and is counted in its load", gpu.index));
    if (!gpu.problem.empty()) {
      diagnosis.doubt(fmt::format("GPU {} cannot be read: {}", gpu.index, gpu.problem));
    } else if (!gpu.busy && (gpu.leased_by == LeasedBy::own || !activity.has_lease)) {
      diagnosis.doubt(fmt::format("the driver gives no utilisation for GPU {}", gpu.index));
    }
  }
  if (!last.has_queue_times)
    diagnosis.doubt("this kernel keeps no times for threads, so waiting for a core cannot be seen");
  if (std::ranges::any_of(last.processes, &ProcessReading::is_private)) {
    diagnosis.notes.emplace_back(
        "it is another user's, so its files, its stacks and most of what it waits for cannot be "
        "seen");
  }
  const auto could_hide_loading = [](const TrainerActivity& trainer) {
    return trainer.phases.empty() && trainer.loader.workers == 0;
  };
  if (activity.gpus.empty() && diagnosis.findings.empty() && diagnosis.is_sure &&
      std::ranges::any_of(activity.trainers, could_hide_loading)) {
    diagnosis.notes.emplace_back(
        "with no GPU and no stacks, slow loading in the main thread would look the same");
  }
}

std::string summary_of(const Activity& activity, bool sees_gpus) {
  std::vector<std::string> parts;
  for (const auto& gpu : activity.gpus) {
    if (gpu.busy) parts.push_back(describe_load(gpu));
  }
  parts.push_back(
      fmt::format("{} {:.1f} of {:g} cores",
                  activity.gpus.empty() && sees_gpus ? "it uses no GPU, and" : "it uses",
                  activity.cpu, activity.cores));
  return join(parts, ", ");
}

}  // namespace

Diagnosis diagnose(std::span<const Sample> samples, std::size_t recent) {
  auto now = samples.last(std::min(recent, samples.size()));
  while (!now.empty() && now.front().elapsed == 0s) now = now.subspan(1);
  Diagnosis diagnosis{.is_sure = true, .watched = span_of(now)};
  Roles roles = assign_roles(now);
  const auto settled = after_start(samples, roles);
  const bool was_starting = settled.size() < now.size();
  if (was_starting) roles = assign_roles(now = settled);
  if (span_of(now) < (was_starting ? Seconds(2.5) : shortest_watch) ||
      now.size() < fewest_samples) {
    diagnosis.doubt(
        was_starting ? "it is still starting" : "it has been watched too briefly to tell", 5s);
    return diagnosis;
  }
  if (roles.trainers.empty()) {
    diagnosis.doubt("it runs no process just now", 5s);
    return diagnosis;
  }

  const Activity activity = summarise(now, roles);
  diagnosis.summary = summary_of(activity, now.back().gpu_problem.empty());
  apply_rules(now, roles, activity, diagnosis);
  MemoryTrend memory = memory_growth(settled);
  auto& findings = diagnosis.findings;
  // What may be an allocator's warm-up must not distract from a cause within the job.
  const auto is_cause = [](const Finding& finding) { return finding.kind != "oversubscribed"; };
  if (memory.finding && memory.may_be_warm_up && std::ranges::any_of(findings, is_cause)) {
    memory.suspicion = memory.finding->evidence.substr(0, memory.finding->evidence.find(';'));
    memory.finding.reset();
  }
  if (memory.finding)
    findings.insert(memory.is_urgent ? findings.begin() : findings.end(), *memory.finding);
  // What is only suspected is not worth waiting for, beside a finding.
  if (!findings.empty()) diagnosis.wants = 0s;
  if (const Seconds seen = settled.back().time - settled.front().time;
      memory.finding && seen < longest_loading && is_young(now.back(), roles)) {
    diagnosis.doubt("it has only just started, so it may be reading its data into memory",
                    longest_loading - seen);
  } else if (memory.finding && memory.may_be_warm_up) {
    diagnosis.doubt("the rise is still short, so an allocator may be warming up", 5s);
  }
  look_for_stall(now, roles, activity, diagnosis);
  if (findings.empty() && diagnosis.is_sure) look_for_unexplained(activity, diagnosis);
  if (!memory.finding && !memory.suspicion.empty()) {
    diagnosis.doubt(memory.suspicion + ", which is too short to tell a leak from warming up",
                    findings.empty() ? slow_growth_shows_in : 0s);
  } else if (findings.empty() && diagnosis.is_sure && !memory.hint.empty()) {
    diagnosis.notes.push_back(memory.hint + "; only a longer watch would show a slow leak");
    diagnosis.wants = slow_growth_shows_in;
  }
  note_blind_spots(now.back(), activity, diagnosis);
  return diagnosis;
}

}  // namespace inspan

#include "jobs/keeper/health_watch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "jobs/diagnose/probe/gpu_matching.h"
#include "jobs/diagnose/probe/probe.h"
#include "jobs/diagnose/stall.h"
#include "jobs/diagnose/timeline.h"

namespace inspan {
namespace {

constexpr auto hung_look = 10s;

}  // namespace

struct HealthWatch::Records {
  Probe probe{getpid()};
  Timeline timeline;
  Usage usage;
};

HealthWatch::HealthWatch(const KeeperSpec& spec)
    : on_gpus_(spec.on_gpus),
      trial_(spec.output == OutputMode::capture
                 ? lookup(spec.environment, "INSPAN_TRIAL").value_or("")
                 : ""),
      next_look_(start_ + pause_after_look(0s, 0s)) {}

void HealthWatch::take_gpus(GpuUpdate update) {
  gpus_expire_ = Clock::now() + update.lasts;
  gpu_update_ = std::move(update);
}

void HealthWatch::watch(PollSet& events) const {
  sampler_.watch(events);
  events.wake_at(sampler_.is_busy() ? Clock::now() + hung_look : next_look_);
}

bool HealthWatch::poll(const std::map<pid_t, int>& ranks, const StallPolicy& stalls) {
  const Instant now = Clock::now();
  try {
    if (auto look = sampler_.take()) {
      const auto pause = pause_after_look(now - start_, look->cost);
      next_look_ = now + std::min(pause, stalls.sample_interval());
      usage_ = look->usage;
      last_progress_ = look->last_progress;
      processes_ = std::move(look->processes);
      // We may be stopped, or the next look may hang.
      const Instant expires = look->ended + (2 * pause) + 2s;
      publish(write_health_report({std::move(look->diagnosis), trial_}, expires));
      return true;
    }
    if (!sampler_.is_busy() && now >= next_look_) start_look(ranks, stalls);
  } catch (const std::exception&) {
    // Such as for lack of threads or descriptors. That must never end a job.
    next_look_ = now + 10s;
    report_.close();
  }
  return sampler_.busy_for() >= hung_look;
}

void HealthWatch::start_look(const std::map<pid_t, int>& ranks, const StallPolicy& stalls) {
  const Instant now = Clock::now();
  if (!records_) records_ = std::make_shared<Records>();
  const bool is_blind = on_gpus_ && now >= gpus_expire_;
  const auto patience =
      stalls.wants_all_stacks(now) ? std::optional(stalls.sample_interval()) : std::nullopt;
  sampler_.start([records = records_, ranks, is_blind, patience, now, gpus = gpu_update_.gpus] {
    Sample sample = records->probe.look(ranks, patience);
    sample.has_lease = true;
    if (is_blind) {
      sample.gpu_problem = "the NVIDIA driver has given no fresh readings";
    } else {
      add_gpus(sample, gpus);
    }
    records->timeline.add(sample);
    Diagnosis diagnosis = records->timeline.diagnose();
    records->usage.add(sample, diagnosis);
    const auto idle =
        std::chrono::floor<Clock::duration>(records->timeline.time_without_progress());
    return Look{.diagnosis = std::move(diagnosis),
                .last_progress = now - idle,
                .processes = std::move(sample.processes),
                .usage = records->usage,
                .cost = thread_cpu_time(),
                .ended = Clock::now()};
  });
}

std::string HealthWatch::stacks() const {
  return describe_stall(processes_);
}

void HealthWatch::publish(Fd report) {
  if (!report_) {
    report_ = std::move(report);
  } else {
    // A reader gets the old file or the new, never a part.
    dup3(report.get(), report_.get(), O_CLOEXEC);
  }
}

Usage HealthWatch::usage() const {
  Usage usage = usage_;
  usage.time = Seconds(Clock::now() - start_).count();
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  for (const timeval& time : {children.ru_utime, children.ru_stime}) {
    usage.cpu_time += Seconds((time.tv_sec * 1s) + (time.tv_usec * 1us)).count();
  }
  return usage;
}

}  // namespace inspan

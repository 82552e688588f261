#include "jobs/keeper/health_watch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "jobs/diagnose/probe/probe.h"
#include "jobs/diagnose/timeline.h"

namespace inspan {
namespace {

constexpr const char* report_label = "inspan-health";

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

void HealthWatch::hear(GpuUpdate news) {
  news_expires_ = Clock::now() + news.lasts;
  news_ = std::move(news);
}

void HealthWatch::watch(PollSet& events) const {
  sampler_.watch(events);
  if (!sampler_.is_busy()) events.wake_at(next_look_);
}

void HealthWatch::poll(const std::map<pid_t, int>& ranks) {
  const Instant now = Clock::now();
  try {
    if (const auto look = sampler_.take()) {
      next_look_ = now + pause_after_look(now - start_, look->cost);
      usage_ = look->usage;
      publish(look->report);
    }
    if (sampler_.is_busy() || now < next_look_) return;
    if (!records_) records_ = std::make_shared<Records>();
    const bool is_blind = on_gpus_ && now >= news_expires_;
    sampler_.start([records = records_, ranks, is_blind, gpus = news_.gpus, trial = trial_,
                    age = now - start_] {
      Sample sample = records->probe.look(ranks);
      sample.has_lease = true;
      if (is_blind) {
        sample.gpu_problem = "the NVIDIA driver has given no fresh readings";
      } else {
        add_gpus(sample, gpus);
      }
      records->timeline.add(sample);
      const Diagnosis diagnosis = records->timeline.diagnose();
      records->usage.add(sample, diagnosis);
      Json report = to_json(diagnosis);
      report["trial"] = trial;
      // Our keeper may be stopped, or the next look may hang.
      const Instant expires = Clock::now() + (2 * pause_after_look(age, thread_cpu_time())) + 2s;
      report["expires"] = Seconds(expires.time_since_epoch()).count();
      return Look{.report = dump_json(report), .usage = records->usage, .cost = thread_cpu_time()};
    });
  } catch (const std::exception&) {
    // Such as for lack of threads or descriptors. Watching a job must never end it.
    next_look_ = now + 10s;
    report_.close();
  }
}

// In memory, since the job's folder may be on NFS. Only its own user can open it, through /proc.
void HealthWatch::publish(const std::string& report) {
  Fd file = memory_file(report, report_label);
  if (!report_) {
    report_ = std::move(file);
  } else {
    // A reader gets the old file or the new, never a part.
    dup3(file.get(), report_.get(), O_CLOEXEC);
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

std::optional<HealthReport> read_health_report(pid_t keeper) {
  for (const auto& [link, target] : open_files(keeper)) {
    if (!target.starts_with(fmt::format("/memfd:{} ", report_label))) continue;
    const Json json = parse_json(read_file(link, mebibyte).value_or(""));
    auto diagnosis = parse_diagnosis(json);
    if (diagnosis && Clock::now().time_since_epoch() < Seconds(json.value("expires", 0.0)))
      return HealthReport{std::move(*diagnosis), json.value("trial", "")};
  }
  return std::nullopt;
}

}  // namespace inspan

#include "jobs/launch/job_watch.h"

#include <algorithm>

#include "jobs/launch/remedy.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

Seconds cpu_time_of(std::span<const pid_t> processes) {
  Seconds sum{};
  for (const pid_t pid : processes) {
    if (const auto stat = read_process_stat(pid)) sum += stat->cpu_time + stat->reaped_cpu_time;
  }
  return sum;
}

// One job's part in what goes on on a GPU.
struct OwnPart {
  Bytes memory = 0;
  bool may_compute = false;  // one of its processes does, or one that we cannot see
};

OwnPart own_part_of(const GpuReading& gpu, std::span<const pid_t> processes) {
  OwnPart part{.may_compute = !gpu.occupancy.processes};
  for (const auto& process : gpu.occupancy.processes.value_or(std::vector<GpuProcess>())) {
    if (!process.computes) continue;
    const bool is_own = std::ranges::count(processes, process.pid) > 0;
    if (is_own) part.memory += process.memory.value_or(0);
    part.may_compute = part.may_compute || is_own || !read_process_stat(process.pid);
  }
  return part;
}

// In doubt it is, since an idle job is ended.
bool is_at_work(const GpuReading& gpu, const OwnPart& own, bool has_company) {
  const auto& load = gpu.sensors.utilization_percent;
  if (!load) return own.may_compute;
  const bool is_others = has_company && !own.may_compute && gpu.occupancy.processes &&
                         std::ranges::any_of(*gpu.occupancy.processes, &GpuProcess::computes);
  return *load > 0 && !is_others;
}

}  // namespace

JobWatch::JobWatch(const Job& job, const JobOptions& options, GpuReader& gpus,
                   std::set<std::string>& given, const Notify& warn)
    : job_(job),
      gpus_(gpus),
      given_(given),
      warn_(warn),
      on_trouble_(options.on_trouble),
      idle_(options.limits.idle, start_),
      feed_(job, gpus, idle_.interval()),
      misuse_(job, given, warn),
      next_core_look_(!gpus.has_gpus() && options.limits.idle > 0s ? start_ : never) {
  if (const Lease& lease = job.claim()->lease(); lease.share() > 0) shares_.emplace(lease);
  load_.capacity = std::ranges::min(job.devices(), {}, &Device::memory).memory.value_or(0);
}

void JobWatch::watch(PollSet& events) const {
  misuse_.watch(events);
  feed_.watch(events);
  if (job_.holds_devices()) events.wake_at(next_core_look_);
}

void JobWatch::look_if_due() {
  const auto gpus = feed_.poll();
  misuse_.look_if_due();
  const JobClaim* claim = job_.claim();
  if (claim == nullptr) return;
  load_.most_jobs = std::max(load_.most_jobs, claim->jobs_on_device());
  load_.had_company = load_.most_jobs > 1 || (shares_ && shares_->had_neighbours());
  if (gpus && !gpus->empty()) look_at_gpus(*gpus, claim->lease());
  if (Clock::now() >= next_core_look_) look_at_cores();
}

void JobWatch::look_at_gpus(std::span<const GpuReading> gpus, Lease& lease) {
  const auto processes = descendants_of(job_.keeper());
  misuse_.look_at_gpus(gpus, processes);
  const bool has_company = load_.most_jobs > 1 || shares_;
  bool is_any_at_work = false;
  double busy = 0;
  for (const Device& device : job_.devices()) {
    const auto gpu = std::ranges::find(gpus, device.index, &GpuReading::index);
    if (gpu == gpus.end()) return;
    const OwnPart own = own_part_of(*gpu, processes);
    const auto& percent = gpu->sensors.utilization_percent;
    const bool works = is_at_work(*gpu, own, has_company);
    is_any_at_work = is_any_at_work || works;
    lease.activity().note(device.uuid, works,
                          percent ? std::optional(*percent / 100.0) : std::nullopt);
    busy += percent.value_or(100) / 100.0 / static_cast<double>(job_.devices().size());
    // In a container, the driver does not tell which processes are ours.
    const Bytes held =
        own.memory > 0 || has_company ? own.memory : gpu->occupancy.memory_used.value_or(0);
    load_.peak_memory = std::max(load_.peak_memory, held);
    const auto excess = shares_ ? shares_->look(*gpu, own.memory) : std::nullopt;
    if (excess && given_.insert("share").second) warn_(*excess);
  }
  const Instant now = Clock::now();
  const Seconds elapsed = now - std::exchange(last_gpu_look_, now);
  if (load_.watched > 0s || is_any_at_work || load_.peak_memory > 100 * mebibyte) {
    load_.watched += elapsed;
    load_.busy += busy * elapsed;
    load_.cores = cpu_time_of(processes) / (now - start_);
  }
  judge_idleness(is_any_at_work);
}

void JobWatch::look_at_cores() {
  next_core_look_ = Clock::now() + idle_.interval();
  const Seconds time = cpu_time_of(descendants_of(job_.keeper()));
  judge_idleness(std::exchange(cpu_time_, time) != time);
}

void JobWatch::judge_idleness(bool works) {
  const auto action = idle_.look(works, Clock::now());
  if (action == IdleClock::Action::end_job) job_.send({.kind = Order::Kind::end_as_idle});
  if (action != IdleClock::Action::warn) return;
  const std::string text = fmt::format(
      "the job's {} have been idle for {}; unless they run something, --idle-timeout ends it in {}",
      gpus_.has_gpus() ? "GPUs" : "cores", format_duration(idle_.idle_for()),
      format_duration(std::max<Clock::duration>(idle_.time_left(), 0s)));
  warn_(text);
  on_trouble_("idle", text);
}

void JobWatch::job_ended(JobResult& result) {
  if (result.succeeded()) misuse_.job_succeeded();
  if (result.usage.time > 0) load_.cores = result.usage.cpu_time / result.usage.time;
  if (!shares_ || !ran_out_of_gpu_memory(result.failures)) return;
  result.about_shares = shares_->blame(gpus_.machine());
  load_.had_company = load_.had_company || shares_->had_neighbours();
}

}  // namespace inspan

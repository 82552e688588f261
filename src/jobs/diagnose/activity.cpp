#include "jobs/diagnose/activity.h"

#include <numeric>

#include <fmt/format.h>

namespace inspan {
namespace {

void note_wait(const ProcessReading& process, Waits& waits) {
  if (process.wait == Wait::none) return;
  waits.kinds.add(process.wait);
  if (!process.storage.empty()) waits.storage.add(process.storage);
  waits.storage_is_remote = waits.storage_is_remote || process.storage_is_remote;
}

TrainerActivity summarise_trainer(std::span<const Sample> samples, const Roles& roles, pid_t pid,
                                  Seconds span) {
  TrainerActivity trainer{.pid = pid};
  LoaderActivity& loader = trainer.loader;
  LoaderActivity threads{.is_threads = true};
  Seconds seen{};
  for (const auto& sample : samples) {
    for (const auto& process : sample.processes) {
      const Seconds present = std::min(sample.elapsed, process.age);
      if (process.pid == pid) {
        seen += present;
        trainer.name =
            process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", pid);
        trainer.has_peers = process.has_peers || (process.rank && roles.trainers.size() > 1);
        trainer.has_image_library = trainer.has_image_library || process.has_image_library;
        trainer.busy += process.main_demand.count();
        trainer.busiest_other += process.busiest_demand / span;
        trainer.demand += process.demand / span;
        if (process.is_served) trainer.served += sample.elapsed / span;
        threads.workers += process.loader_threads * present / span;
        threads.busy += process.loader_demand / span;
        note_wait(process, trainer.waits);
        if (process.phase == Phase::unknown) continue;
        trainer.phases.add(process.phase);
        trainer.lines.add(process.line);
      } else if (const auto worker = roles.workers.find(process.pid);
                 worker != roles.workers.end() && worker->second == pid) {
        trainer.has_image_library = trainer.has_image_library || process.has_image_library;
        loader.workers += present / span;
        loader.busy += std::min(process.demand, 1.5 * present) / span;
        loader.demand += process.demand / span;
        loader.is_pytorch = loader.is_pytorch || process.is_named_worker();
        note_wait(process, loader.waits);
      }
    }
  }
  trainer.busy = seen > 0s ? std::min(trainer.busy / seen.count(), 1.0) : 0;
  if (loader.workers == 0) loader = threads;
  if (loader.workers > 0) loader.busy = std::min(loader.busy / loader.workers, 1.0);
  return trainer;
}

std::optional<double> mean(const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

GpuActivity summarise_gpu(std::span<const Sample> samples, const GpuReading& last) {
  GpuActivity gpu{.index = last.index,
                  .leased_by = last.leased_by,
                  .memory = memory_held(last),
                  .last = last.sensors,
                  .problem = last.occupancy.problem,
                  .is_shared = last.is_shared,
                  .share = last.share};
  for (const auto& process : last.occupancy.processes.value_or(std::vector<GpuProcess>()))
    gpu.users.push_back(process.pid);
  std::vector<double> busy;
  std::vector<double> power;
  std::vector<double> spinning;
  for (const auto& sample : samples) {
    const auto reading = std::ranges::find(sample.gpus, gpu.index, &GpuReading::index);
    if (reading == sample.gpus.end()) continue;
    const Sensors& sensors = reading->sensors;
    if (sensors.utilization_percent) {
      busy.push_back(*sensors.utilization_percent / 100.0);
      gpu.peak_busy = std::max(gpu.peak_busy, busy.back());
    }
    if (sensors.power_watts && sensors.power_limit_watts.value_or(0) > 0) {
      power.push_back(static_cast<double>(*sensors.power_watts) /
                      sensors.power_limit_watts.value_or(1));
    }
    spinning.push_back(is_spinning(sensors) ? 1 : 0);
    gpu.throttles.add(sensors.throttle.value_or(Throttle::none));
  }
  gpu.busy = mean(busy);
  gpu.power = mean(power);
  gpu.spinning = mean(spinning).value_or(0);
  return gpu;
}

}  // namespace

double most_watts_while_spinning(const Sensors& sensors) {
  const unsigned limit = sensors.power_limit_watts.value_or(0);
  // An idle T4 draws 30 W of its 70, so a share of the limit alone would miss small cards.
  return sensors.memory_traffic_percent ? 30 + (0.35 * limit) : 0.4 * limit;
}

bool is_spinning(const Sensors& sensors) {
  // A throttled GPU also draws little, although it works.
  if (sensors.utilization_percent < 95U ||
      sensors.throttle.value_or(Throttle::none) != Throttle::none)
    return false;
  // So does a small model on a large GPU, but that moves memory.
  if (sensors.memory_traffic_percent > 2U) return false;
  return sensors.power_watts && sensors.power_limit_watts &&
         *sensors.power_watts <= most_watts_while_spinning(sensors);
}

std::optional<Bytes> memory_held(const GpuReading& gpu) {
  Bytes sum = 0;
  for (const auto& process : gpu.occupancy.processes.value_or(std::vector<GpuProcess>()))
    sum += process.memory.value_or(0);
  return sum > 0 || gpu.share > 0 ? sum : gpu.occupancy.memory_used;
}

std::vector<const GpuActivity*> Activity::gpus_of(const TrainerActivity& trainer) const {
  const bool are_named =
      std::ranges::any_of(gpus, [](const auto& gpu) { return !gpu.users.empty(); });
  std::vector<const GpuActivity*> found;
  for (const auto& gpu : gpus) {
    if (are_named ? gpu.is_used_by(trainer.pid) : gpu.peak_busy > 0 || gpu.memory > gibibyte)
      found.push_back(&gpu);
  }
  return found;
}

bool Activity::keeps_gpus_fed(const TrainerActivity& trainer) const {
  return std::ranges::any_of(gpus_of(trainer), &GpuActivity::is_fed);
}

Activity summarise(std::span<const Sample> samples, const Roles& roles) {
  const Sample& last = samples.back();
  Activity activity{.has_lease = last.has_lease, .cores = 0, .machine_cores = last.machine_cores};
  for (const auto& sample : samples) activity.span += sample.elapsed;
  for (const auto& sample : samples) {
    activity.cores = std::max(activity.cores, sample.cores);
    activity.free_cores += sample.idle / activity.span;
    for (const auto& process : sample.processes) {
      activity.cpu += process.cpu / activity.span;
      activity.demand += process.demand / activity.span;
    }
  }
  // Under a quota, idle cores are not ours to take.
  activity.free_cores = std::max(std::min(activity.free_cores, activity.cores - activity.cpu), 0.0);
  for (const pid_t pid : roles.trainers)
    activity.trainers.push_back(summarise_trainer(samples, roles, pid, activity.span));
  for (const auto& gpu : last.gpus) activity.gpus.push_back(summarise_gpu(samples, gpu));
  return activity;
}

}  // namespace inspan

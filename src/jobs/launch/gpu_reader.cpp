#include "jobs/launch/gpu_reader.h"

#include <atomic>

namespace inspan {
namespace {

GpuReader::Look look_at(const Machine& machine, const std::set<int>& leased,
                        std::span<const pid_t> processes) {
  GpuReader::Look look{.started = Clock::now()};
  const Driver& driver = machine.driver();
  std::set<int> indices;
  for (const auto& device : machine.devices()) indices.insert(device.index);
  if (!processes.empty() && indices.size() < machine.indices().size()) {
    for (const int index : driver.touched_by(processes)) indices.insert(index);
  }
  for (const int index : indices) look.gpus.push_back({.index = index});
  std::atomic<Clock::rep> cost = 0;
  machine.ask_at_once(look.gpus.size(), [&](std::size_t i) {
    const auto before = thread_cpu_time();
    GpuReading& gpu = look.gpus[i];
    gpu.occupancy = driver.occupancy(gpu.index, Detail::all);
    if (leased.contains(gpu.index))
      gpu.sensors = driver.sensors(gpu.index, SensorSet::for_training);
    cost += (thread_cpu_time() - before).count();
  });
  look.cost = thread_cpu_time() + Clock::duration(cost);
  return look;
}

}  // namespace

void GpuReader::ask(std::span<const int> leased, std::span<const pid_t> processes) {
  leased_.insert(leased.begin(), leased.end());
  processes_.insert(processes_.end(), processes.begin(), processes.end());
  start_if_asked();
}

void GpuReader::poll() {
  try {
    if (auto look = work_.take()) last_ = std::move(*look);
  } catch (const std::exception&) {
    last_ = {.started = Clock::now()};
  }
  start_if_asked();
}

void GpuReader::start_if_asked() {
  if (leased_.empty() || work_.is_busy()) return;
  try {
    work_.start([machine = machine_, leased = std::exchange(leased_, {}),
                 processes = std::exchange(processes_, {})] {
      return look_at(machine, leased, processes);
    });
  } catch (const std::exception&) {
    // Such as for lack of threads or descriptors. Watching a job must never end it.
    last_ = {.started = Clock::now()};
  }
}

}  // namespace inspan

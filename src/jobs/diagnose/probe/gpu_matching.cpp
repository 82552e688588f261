#include "jobs/diagnose/probe/gpu_matching.h"

#include <algorithm>

#include "machine/os/proc.h"

namespace inspan {
namespace {

// In a container, the driver names the host's process ids, or none.
bool has_unseen_users(const Occupancy& occupancy) {
  const auto processes = occupancy.processes.value_or(std::vector<GpuProcess>());
  if (std::ranges::none_of(processes, &GpuProcess::computes))
    return why_busy(occupancy).has_value();
  return std::ranges::any_of(processes, [](const GpuProcess& process) {
    return process.computes && !read_process_stat(process.pid);
  });
}

}  // namespace

void add_gpus(Sample& sample, std::vector<GpuReading> all) {
  const auto is_foreign = [&](const GpuProcess& process) {
    return !process.computes ||
           std::ranges::count(sample.processes, process.pid, &ProcessReading::pid) == 0;
  };
  for (auto gpu : all) {
    auto& processes = gpu.occupancy.processes;
    gpu.is_shared =
        processes && std::ranges::any_of(*processes, [&](const GpuProcess& process) {
          return process.computes && is_foreign(process) && read_process_stat(process.pid);
        });
    if (processes) std::erase_if(*processes, is_foreign);
    if (gpu.leased_by == LeasedBy::own || (processes && !processes->empty()))
      sample.gpus.push_back(std::move(gpu));
  }
  if (sample.gpus.empty() && std::ranges::any_of(all, has_unseen_users, &GpuReading::occupancy)) {
    sample.gpu_problem =
        "the driver does not tell which processes use the GPUs, as in a container, so none could "
        "be matched to this one; under inspan run, the lease tells";
  }
}

}  // namespace inspan

#include "jobs/diagnose/misuse.h"

#include <fmt/format.h>

namespace inspan {

std::optional<std::string> check_inside_lease(const GpuUse& sample) {
  for (const int gpu : sample.used_gpus) {
    if (sample.leased_gpus.contains(gpu)) continue;
    return fmt::format("the job computes on GPU {}, which is outside its lease\n{}", gpu,
                       keep_to_lease);
  }
  return std::nullopt;
}

std::optional<std::string> check_spread_over_gpus(const GpuUse& sample) {
  if (sample.ranks < 2 || sample.leased_gpus.size() < 2 || sample.used_gpus.size() != 1 ||
      sample.computing_processes < sample.ranks) {
    return std::nullopt;
  }
  return fmt::format("all {} ranks compute on GPU {}, and the job's other GPUs are idle\n{}",
                     sample.ranks, *sample.used_gpus.begin(), pick_own_gpu);
}

std::string describe_excess(int gpu, Bytes held, Bytes share) {
  return fmt::format("holds {} of GPU {}, but its share is {}", format_bytes(held), gpu,
                     format_bytes(share));
}

}  // namespace inspan

#include "diagnose/placement.h"

#include <fmt/format.h>

namespace inspan {

std::optional<std::string> check_inside_lease(const PlacementSample& sample) {
  for (const int gpu : sample.used_gpus) {
    if (sample.leased_gpus.contains(gpu)) continue;
    return fmt::format(
        "the job computes on GPU {}, which is outside its lease\n"
        "remove the line that sets CUDA_VISIBLE_DEVICES from the script",
        gpu);
  }
  return std::nullopt;
}

std::optional<std::string> check_spread_over_gpus(const PlacementSample& sample) {
  if (sample.ranks < 2 || sample.leased_gpus.size() < 2 || sample.used_gpus.size() != 1 ||
      sample.computing_processes < sample.ranks) {
    return std::nullopt;
  }
  return fmt::format(
      "all {} ranks compute on GPU {}, and the job's other GPUs are idle\n"
      "each rank should call torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"]))",
      sample.ranks, *sample.used_gpus.begin());
}

}  // namespace inspan

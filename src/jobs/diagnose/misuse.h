#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/units.h"

namespace inspan {

// Where a job's processes compute, against where they should.
struct GpuUse {
  std::size_t ranks = 1;
  std::set<int> leased_gpus;
  std::set<int> used_gpus;
  std::size_t computing_processes = 0;
};

// Each gives a warning for the user, or nothing.
std::optional<std::string> check_inside_lease(const GpuUse& sample);
std::optional<std::string> check_spread_over_gpus(const GpuUse& sample);

// The remedies, which `inspan why` gives too.
inline constexpr std::string_view keep_to_lease =
    "remove the line that sets CUDA_VISIBLE_DEVICES from the script";
inline constexpr std::string_view pick_own_gpu =
    R"(each rank should call torch.cuda.set_device(int(os.environ["LOCAL_RANK"])))";

inline constexpr std::string_view keep_to_share =
    "its neighbours may run out of memory: ask for more with --memory, or use less";

// "holds 14.0G of GPU 0, but its share is 10.0G".
std::string describe_excess(int gpu, Bytes held, Bytes share);

}  // namespace inspan

#include "recipes/images/images.h"

#include <ATen/Parallel.h>
#include <unistd.h>

#include <algorithm>

#include "base/launch_variables.h"
#include "comm/devices.h"

namespace inspan {

ImageOptions reading(const ImageSettings& settings, ImageOptions view) {
  view.channels_last = true;
  view.max_pixels = settings.max_pixels;
  view.strict = settings.strict;
  return view;
}

LoaderOptions loading(const ImageSettings& settings, const World& world) {
  const auto all = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  // A CPU rank's cores are busy with the model, beside which loading is little. A GPU rank needs
  // one core to launch kernels.
  const int cores = world.device().is_cpu()
                        ? at::get_num_threads() / 8
                        : cores_of_rank(process_variable, count_allowed_cores(), all) - 1;
  const int threads = settings.workers.value_or(std::clamp(cores, 1, 32));
  return {.threads = threads, .prefetch = threads + 1};
}

SamplerOptions evaluating(const ImageSettings& settings, const World& world) {
  const std::int64_t most = settings.accumulate ? 128 : 8;
  return {.batch_size = std::min(settings.pass_size(world), most) * world.size(),
          .evaluation = true};
}

}  // namespace inspan

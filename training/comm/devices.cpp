#include "comm/devices.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "comm/launch.h"
#include "comm/libtorch_version.h"

namespace inspan {
namespace {

void keep_freed_memory() {
  if (!process_variable("MALLOC_TRIM_THRESHOLD_").empty() ||
      !process_variable("MALLOC_MMAP_THRESHOLD_").empty()) {
    return;
  }
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

}  // namespace

int usable_gpus(const WorldOptions& options) {
  check_libtorch();
  if (options.cpu) return 0;
  const int gpus = at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0;
  const std::string leased = process_variable("CUDA_VISIBLE_DEVICES");
  if (gpus > 0 || process_variable("INSPAN_LEASE").empty() || leased.empty()) return gpus;
#ifdef INSPAN_WITH_CUDA
  constexpr auto cause = "CUDA finds no device; inspan doctor may tell why";
#else
  constexpr auto cause = "its LibTorch is a CPU-only build; build it against one with CUDA";
#endif
  throw Error("this job has leased GPU {}, but {}, or pass --cpu to inspan", leased, cause);
}

int usable_cores() {
  cpu_set_t cores{};
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void settle_on(c10::Device device, int sharers, const WorldOptions& options) {
  if (device.is_cuda()) {
    at::globalContext().lazyInitDevice(device.type());
    c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
    return;
  }
  if (options.cache_memory) keep_freed_memory();
  if (sharers > 1 && process_variable("OMP_NUM_THREADS").empty())
    at::set_num_threads(std::clamp(usable_cores() / sharers, 1, at::get_num_threads()));
}

}  // namespace inspan

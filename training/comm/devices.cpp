#include "comm/devices.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/launch_variables.h"
#include "comm/group.h"
#include "comm/libtorch_version.h"
#include "inspan/memory.h"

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

int count_allowed_cores() {
  cpu_set_t cores{};
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void compute_on_this_thread_alone() {
  // LibTorch sets a thread's count at its first use, so that has to come first. Its own setter
  // would also change the count of every thread that starts later.
  at::get_num_threads();
  at::internal::lazy_init_num_threads();
  for (const char* name : {"omp_set_num_threads", "MKL_Set_Num_Threads_Local"}) {
    if (void* setter = dlsym(RTLD_DEFAULT, name)) reinterpret_cast<void (*)(int)>(setter)(1);
  }
}

void release_own_cache(const World& world) {
  if (world.device().is_cpu() || !world.group().ranks_are_threads)
    return release_cached_memory(world.device());
  try {
    // The allocator has no call for one GPU, but it empties a GPU's cache before it gives up.
    at::empty({std::int64_t{1} << 50}, at::device(world.device()).dtype(at::kByte));
  } catch (const c10::OutOfMemoryError&) {
    return;
  }
}

void settle_on(c10::Device device, int sharers, const WorldOptions& options) {
  if (device.is_cuda()) {
    at::globalContext().lazyInitDevice(device.type());
    c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
    return;
  }
  if (options.cache_memory) keep_freed_memory();
  if (sharers > 1 && process_variable("OMP_NUM_THREADS").empty())
    at::set_num_threads(std::clamp(count_allowed_cores() / sharers, 1, at::get_num_threads()));
}

}  // namespace inspan

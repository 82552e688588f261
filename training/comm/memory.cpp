#include "inspan/memory.h"

#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <malloc.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace inspan {

void release_cached_memory(c10::Device device) {
  if (device.is_cpu()) {
    malloc_trim(0);
    return;
  }
  at::globalContext().lazyInitDevice(device.type());
  c10::getDeviceAllocator(device.type())->emptyCache();
}

bool is_out_of_memory(const std::exception& error) {
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
      dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return true;
  }
  constexpr std::array signs{"DefaultCPUAllocator: can't allocate memory", "_STATUS_ALLOC_FAILED",
                             "CUDA error: out of memory"};
  return std::ranges::any_of(signs, [&](const char* sign) { return contains(error.what(), sign); });
}

}  // namespace inspan

#include "comm/libtorch_version.h"

#include <dlfcn.h>
#include <torch/version.h>

#include <cstdint>

#include "base/error.h"

namespace inspan {

void check_libtorch() {
  using Version = std::uint64_t (*)();
  const auto version = reinterpret_cast<Version>(dlsym(RTLD_DEFAULT, "aoti_torch_abi_version"));
  std::string loaded = "an older one";
  if (version != nullptr) {
    // A byte each, from the top.
    const auto part = [&](unsigned index) { return (version() >> (56U - (8U * index))) & 0xffU; };
    loaded = fmt::format("{}.{}.{}", part(0), part(1), part(2));
  }
  const std::string built =
      fmt::format("{}.{}.{}", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR, TORCH_VERSION_PATCH);
  if (loaded == built) return;
  throw NotFoundError("Inspan's training library was built for LibTorch {}, but {} is loaded",
                      built, loaded);
}

}  // namespace inspan

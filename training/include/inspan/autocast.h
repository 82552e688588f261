#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <cstdint>

namespace inspan {

enum class Precision : std::uint8_t { fp32, fp16, bf16 };

// While it lives, this thread's operations on that kind of device run in 16 bits where that is
// safe, as under torch.autocast. With fp32 it turns autocasting off. Put it around the forward pass
// and the loss. It caches no weights, so an optimizer step inside it is seen.
class Autocast {
 public:
  Autocast(c10::Device device, Precision precision);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  c10::DeviceType device_;
  bool was_enabled_;
  bool was_caching_;
  c10::ScalarType dtype_before_;
};

}  // namespace inspan

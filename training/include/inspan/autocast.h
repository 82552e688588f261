#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <cstdint>

namespace inspan {

enum class Precision : std::uint8_t { fp32, fp16, bf16 };

// The equivalent of torch.autocast. While the object exists, this thread's operations on that type
// of device run in 16 bits wherever that is safe. Precision::fp32 turns autocasting off. Put it
// around the forward pass and the loss. It does not cache cast weights, so a forward pass sees the
// result of an optimizer step taken in the same scope.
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

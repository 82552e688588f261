#include <fmt/format.h>

#include "machine/device/driver.h"
#include "machine/device/visibility.h"
#include "machine/os/cores.h"

namespace inspan {
namespace {

class CoreDriver final : public Driver {
 public:
  DeviceKind kind() const override { return DeviceKind::cpu; }
  std::vector<int> indices() const override { return usable_cores(); }

  Device open(int index) const override {
    return {
        .index = index, .uuid = fmt::format("{}{}", core_uuid_prefix, index), .name = "CPU core"};
  }

  std::optional<Restriction> restriction(const Environment& /*inherited*/,
                                         std::span<const Device> /*all*/) const override {
    return std::nullopt;
  }

  // A job on cores sees no GPU.
  Environment variables_for(std::span<const Device> /*chosen*/,
                            std::span<const Device> /*open*/) const override {
    return cuda_variables("");
  }
};

}  // namespace

std::shared_ptr<const Driver> core_driver() {
  return std::make_shared<CoreDriver>();
}

}  // namespace inspan

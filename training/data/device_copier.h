#pragma once

#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include <optional>

#include "inspan/batch.h"
#include "inspan/dataset.h"

namespace inspan {

// A batch that may still be on its way to the device.
struct PendingBatch {
  Batch batch;
  std::optional<c10::Event> arrived;

  // From now on it can be used on this thread's current stream.
  Batch accept() &&;
};

// Brings batches to a device. To a GPU they go from pinned memory and on a stream of their own, so
// that the copy overlaps with computing.
class DeviceCopier {
 public:
  explicit DeviceCopier(c10::Device device);
  // Any thread may call it.
  PendingBatch fetch(const Dataset& dataset, const Share& share) const;

 private:
  c10::Device device_;
  std::optional<c10::Stream> stream_;
};

}  // namespace inspan

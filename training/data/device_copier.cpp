#include "data/device_copier.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>

#include "base/error.h"

namespace inspan {
namespace {

Batch batch_of(std::vector<at::Tensor> tensors, const Share& share) {
  Batch batch{.tensors = std::move(tensors), .weight = share.weight};
  if (batch.tensors.empty()) throw Error("the dataset gave a batch with no tensors");
  if (batch.input().dim() == 0 || batch.size() >= std::ssize(share.indices)) return batch;
  // Each sample that is left keeps its weight, so no rank has to hear what the others have lost.
  batch.weight *= static_cast<double>(batch.size()) / static_cast<double>(share.indices.size());
  if (batch.size() > 0) return batch;
  for (auto& tensor : batch.tensors) {
    auto shape = tensor.sizes().vec();
    shape.at(0) = 2;
    tensor = tensor.new_zeros(shape);
  }
  return batch;
}

}  // namespace

Batch PendingBatch::accept() && {
  if (!arrived) return std::move(batch);
  const c10::Stream current =
      c10::impl::VirtualGuardImpl(arrived->device_type()).getStream(arrived->device());
  arrived->block(current);
  // Else its memory would return to the copier's stream while this one still reads it.
  for (const auto& tensor : batch.tensors) tensor.record_stream(current);
  return std::move(batch);
}

DeviceCopier::DeviceCopier(c10::Device device) : device_(device) {
  // Not from the ordinary pool, which futures and NCCL take turns on: a copy would queue behind
  // them.
  if (!device.is_cpu()) {
    stream_ = c10::impl::VirtualGuardImpl(device.type())
                  .getStreamFromGlobalPool(device, /*isHighPriority=*/true);
  }
}

PendingBatch DeviceCopier::fetch(const Dataset& dataset, const Share& share) const {
  // A new thread would otherwise open GPU 0.
  const c10::DeviceGuard on_device(device_);
  if (!stream_) {
    Batch batch = batch_of(dataset.load(share), share);
    for (auto& tensor : batch.tensors) tensor = tensor.cpu();
    return {.batch = std::move(batch)};
  }
  auto tensors = dataset.load_compact(share, /*pinned=*/true);
  // A dataset on the GPU has made them on this thread's own stream.
  const c10::Stream stream = std::ranges::all_of(tensors, &at::Tensor::is_cpu)
                                 ? *stream_
                                 : c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
  const c10::StreamGuard on_stream(stream);
  // The allocator of pinned memory holds a block back until the copy from it has ended.
  for (auto& tensor : tensors) {
    tensor = tensor.is_cpu() ? tensor.pin_memory().to(device_, tensor.scalar_type(),
                                                      /*non_blocking=*/true)
                             : tensor.to(device_);
  }
  PendingBatch pending{.batch = batch_of(dataset.expand(std::move(tensors)), share)};
  pending.arrived.emplace(device_.type());
  pending.arrived->record(stream);
  return pending;
}

}  // namespace inspan

#pragma once

#include <chrono>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "comm/group.h"

namespace inspan {

// LibTorch's ProcessGroupNCCL, connected before it returns. Throws if LibTorch has none.
Link link_over_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                    c10::Device device, std::chrono::milliseconds timeout);

// Keeps NCCL's sockets on loopback, unless the user has chosen an interface.
void keep_nccl_on_this_host();

}  // namespace inspan

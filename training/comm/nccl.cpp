#include "comm/nccl.h"

#include <cstdlib>

#include "base/error.h"
#include "comm/store_transport.h"
#include "transport/members.h"

#ifdef USE_C10D_NCCL
#include <ATen/ops/zeros.h>
#include <c10/core/DeviceGuard.h>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#ifndef INSPAN_WITH_NCCL2
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::ProcessGroupNCCL;
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::nccl2::ProcessGroupNCCL;
#endif
#endif

namespace inspan {

void keep_nccl_on_this_host() {
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);
}

#ifndef USE_C10D_NCCL

Link link_over_nccl(const c10::intrusive_ptr<c10d::Store>& /*store*/, int /*rank*/, int size,
                    c10::Device /*device*/, std::chrono::milliseconds /*timeout*/) {
  throw Error("{} ranks on GPUs need NCCL, but Inspan was built against a LibTorch without it",
              size);
}

#else

namespace {

// Lives as long as the link. Left to itself, ProcessGroupNCCL warns and drops what is under way.
class BackendGuard {
 public:
  explicit BackendGuard(c10::intrusive_ptr<c10d::Backend> backend) : backend_(std::move(backend)) {}
  BackendGuard(const BackendGuard&) = delete;
  BackendGuard& operator=(const BackendGuard&) = delete;

  ~BackendGuard() {
    try {
      if (std::uncaught_exceptions() > 0) abort();
      if (!is_closed_.exchange(true)) backend_->shutdown();
    } catch (const std::exception& error) {
      TORCH_WARN("NCCL did not close cleanly: ", error.what());
    }
  }

  void abort() {
    if (!is_closed_.exchange(true)) backend_->abort();
  }

 private:
  c10::intrusive_ptr<c10d::Backend> backend_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace

Link link_over_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                    c10::Device device, std::chrono::milliseconds timeout) {
  // NCCL's own start has no deadline, and names nobody.
  await_all_ranks(*store, rank, size, timeout);
  const c10::DeviceGuard on_device(device);
  auto options = NcclBackend::Options::create();
  options->timeout = timeout;
  auto backend = c10::make_intrusive<NcclBackend>(store, rank, size, options);
  backend->setBoundDeviceId(device);
  auto closer = std::make_shared<BackendGuard>(backend);
  // Making the communicator needs all ranks, and a later send involves only two.
  std::vector first{at::zeros({1}, device)};
  backend->allreduce(first)->wait();
  return {.backend = backend,
          .name = "NCCL",
          .split = [=, splits = 0](const std::vector<int>& members) mutable -> Link {
            const auto prefix = fmt::format("split{}.{}", splits++, members.front());
            if (members.size() == 1) return {};
            return link_over_nccl(c10::make_intrusive<c10d::PrefixStore>(prefix, store),
                                  rank_among(members, rank), static_cast<int>(members.size()),
                                  device, timeout);
          },
          .abort = [closer](const std::string& /*reason*/) { closer->abort(); }};
}

#endif

}  // namespace inspan

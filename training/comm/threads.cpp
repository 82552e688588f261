// Ranks that are threads of one process.

#include <mutex>
#include <thread>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "base/error.h"
#include "base/launch_variables.h"
#include "base/numbers.h"
#include "comm/cpu_backend.h"
#include "comm/devices.h"
#include "comm/nccl.h"
#include "inspan/world.h"
#include "transport/shared_memory.h"

namespace inspan {
namespace {

// Keeps the first failure, and ends all waits after it, also in the worlds that were split off.
class ThreadGroup {
 public:
  Link enlist(Link link) {
    if (!link.backend) return link;
    // The link stays the only owner, so that its peers see it go.
    auto abort = std::make_shared<Abort>(std::move(link.abort));
    link.abort = [abort](const std::string& reason) { (*abort)(reason); };
    link.split = [this, split = std::move(link.split)](const std::vector<int>& members) {
      return enlist(split(members));
    };
    const std::scoped_lock lock(mutex_);
    std::erase_if(aborts_, [](const auto& entry) { return entry.expired(); });
    aborts_.push_back(abort);
    if (failure_) link.abort(reason_);
    return link;
  }

  // From a handler.
  void fail(int rank) {
    const std::scoped_lock lock(mutex_);
    if (failure_ && (!is_victim_ || is_handling_lost_peer())) return;
    failure_ = std::current_exception();
    is_victim_ = is_handling_lost_peer();
    reason_ = fmt::format("lost a peer: rank {} failed", rank);
    for (const auto& entry : aborts_) {
      if (const auto abort = entry.lock()) (*abort)(reason_);
    }
  }

  void throw_any_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Abort = decltype(Link::abort);

  // A thread's peers may see it leave before its exception has reached us.
  static bool is_handling_lost_peer() {
    try {
      throw;
    } catch (const std::exception& error) {
      return std::string_view(error.what()).starts_with("lost a peer");
    } catch (...) {
      return false;
    }
  }

  std::mutex mutex_;
  std::vector<std::weak_ptr<Abort>> aborts_;
  std::exception_ptr failure_;
  bool is_victim_ = false;
  std::string reason_;
};

int count_ranks(int wanted, int gpus) {
  if (wanted < 0) throw Error("cannot run {} threads", wanted);
  if (gpus > 0 && wanted > gpus)
    throw Error("cannot run {} ranks as threads: only {} GPUs are visible", wanted, gpus);
  if (wanted > 0 || gpus > 0) return wanted > 0 ? wanted : gpus;
  const auto leased = parse_integer(process_variable("INSPAN_DEVICE_COUNT")).value_or(1);
  return static_cast<int>(std::clamp<std::int64_t>(leased, 1, Segment::most_ranks));
}

}  // namespace

void run_on_threads(int ranks, const std::function<void(const World&)>& work,
                    const WorldOptions& options) {
  const int gpus = usable_gpus(options);
  const int size = count_ranks(ranks, gpus);
  if (gpus > 0) keep_nccl_on_this_host();
  const auto rendezvous = thread_rendezvous();
  const auto store = c10::make_intrusive<c10d::HashStore>();
  store->setTimeout(options.timeout);
  ThreadGroup threads_in_world;
  const auto join = [&](int rank, c10::Device device) {
    auto group = std::make_shared<Group>(rank, size, device);
    group->ranks_are_threads = size > 1;
    if (size == 1) return group;
    group->link = threads_in_world.enlist(
        device.is_cpu()
            ? link_over(share_memory(rendezvous, "", rank, size, options.timeout), rank, size)
            : link_over_nccl(store, rank, size, device, options.timeout));
    return group;
  };
  const auto be_rank = [&](int rank) {
    std::optional<World> world;  // until a failure has been told
    try {
      const auto device = gpus > 0 ? c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(rank))
                                   : c10::Device(c10::kCPU);
      settle_on(device, size, options);
      world.emplace(join(rank, device));
      if (gpus > 0 && size > 1) world->group().host = join(rank, c10::kCPU);
      work(*world);
    } catch (...) {
      threads_in_world.fail(rank);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < size; ++rank) threads.emplace_back(be_rank, rank);
  }
  threads_in_world.throw_any_failure();
}

}  // namespace inspan

#include "comm/cpu_backend.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <thread>

#include "base/error.h"
#include "transport/members.h"

namespace inspan {
namespace {

using WorkPointer = c10::intrusive_ptr<c10d::Work>;

Buffer buffer_of(const at::Tensor& tensor) {
  const auto type = element_of(tensor.scalar_type());
  if (!type || !tensor.is_cpu() || tensor.is_sparse() || !tensor.is_non_overlapping_and_dense())
    throw Error("cannot communicate a tensor of type {} between CPU ranks", tensor.toString());
  return {static_cast<std::byte*>(tensor.data_ptr()), static_cast<std::size_t>(tensor.numel()),
          *type};
}

Reduce reduction_of(const c10d::ReduceOp& op) {
  static_assert(c10d::ReduceOp::AVG == static_cast<int>(Reduce::mean) &&
                c10d::ReduceOp::MAX == static_cast<int>(Reduce::max));
  return static_cast<Reduce>(op.op_);
}

// Runs calls in the order in which they were made: asynchronous ones on a thread of its own, so
// that a backward pass goes on meanwhile, and the others in the caller's thread, which is faster.
// Like NCCL's, a synchronous call returns no Work.
class CpuBackend final : public c10d::Backend {
 public:
  CpuBackend(std::unique_ptr<Transport> transport, int rank, int size)
      : Backend(rank, size), transport_(std::move(transport)) {}

  ~CpuBackend() override {
    if (!thread_.joinable()) return;
    {
      const std::scoped_lock lock(mutex_);
      if (!queue_.empty())
        transport_->abort("lost a peer: rank " + std::to_string(rank_) + " left");
      is_closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  // NOLINTNEXTLINE(readability-const-return-type)
  const std::string getBackendName() const override { return std::string(transport_->name()); }

  WorkPointer allreduce(std::vector<at::Tensor>& tensors,
                        const c10d::AllreduceOptions& options) override {
    return run(options.asyncOp, tensors,
               [this, data = buffer_of(tensors.at(0)), op = reduction_of(options.reduceOp)] {
                 transport_->all_reduce(data, op);
               });
  }

  WorkPointer broadcast(std::vector<at::Tensor>& tensors,
                        const c10d::BroadcastOptions& options) override {
    return run(options.asyncOp, tensors,
               [this, data = buffer_of(tensors.at(0)), root = static_cast<int>(options.rootRank)] {
                 transport_->broadcast(data, root);
               });
  }

  WorkPointer _allgather_base(at::Tensor& output, at::Tensor& input,
                              const c10d::AllgatherOptions& options) override {
    return run(options.asyncOp, {output, input},
               [this, part = buffer_of(input), all = buffer_of(output).data] {
                 transport_->all_gather(part, all);
               });
  }

  WorkPointer _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                                   const c10d::ReduceScatterOptions& options) override {
    return run(
        options.asyncOp, {output, input},
        [this, all = buffer_of(input).data, part = buffer_of(output),
         op = reduction_of(options.reduceOp)] { transport_->reduce_scatter(all, part, op); });
  }

  WorkPointer barrier(const c10d::BarrierOptions& options) override {
    return run(options.asyncOp, {}, [this] { transport_->barrier(); });
  }

  // World sends and receives only between these two, at most once each.
  void startCoalescing() override { outgoing_ = incoming_ = std::nullopt; }

  WorkPointer endCoalescing() override {
    return run(false, {}, [this] { transport_->exchange(outgoing_, incoming_); });
  }

  WorkPointer send(std::vector<at::Tensor>& tensors, int to, int /*tag*/) override {
    outgoing_ = {buffer_of(tensors.at(0)), to};
    return {};
  }

  WorkPointer recv(std::vector<at::Tensor>& tensors, int from, int /*tag*/) override {
    incoming_ = {buffer_of(tensors.at(0)), from};
    return {};
  }

  Transport& transport() { return *transport_; }

 private:
  struct Task {
    std::function<void()> call;
    std::vector<at::Tensor> tensors;  // which its buffers point into
    c10::intrusive_ptr<c10::ivalue::Future> done;
  };

  template <typename Call>
  WorkPointer run(bool is_async, const std::vector<at::Tensor>& tensors, const Call& call) {
    std::unique_lock lock(mutex_);
    if (!is_async) {
      changed_.wait(lock, [&] { return queue_.empty(); });
      call();
      return {};
    }
    auto done = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    queue_.push_back({call, tensors, done});
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    changed_.notify_all();
    return c10::make_intrusive<Pending>(std::move(done));
  }

  class Pending final : public c10d::Work {
   public:
    explicit Pending(c10::intrusive_ptr<c10::ivalue::Future> done) : done_(std::move(done)) {}
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override { return done_; }
    bool isCompleted() override { return done_->completed(); }

    // The transport keeps the deadline.
    bool wait(std::chrono::milliseconds /*timeout*/) override {
      done_->waitAndThrow();
      return true;
    }

   private:
    c10::intrusive_ptr<c10::ivalue::Future> done_;
  };

  void serve() {
    pthread_setname_np(pthread_self(), "inspan-peers");
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return is_closing_ || !queue_.empty(); });
      if (queue_.empty()) return;
      const Task& task = queue_.front();
      lock.unlock();
      try {
        task.call();
        task.done->markCompleted(task.tensors);
      } catch (const std::exception&) {
        task.done->setError(std::current_exception());
      }
      lock.lock();
      queue_.pop_front();
      changed_.notify_all();
    }
  }

  std::unique_ptr<Transport> transport_;
  std::optional<Message> outgoing_;
  std::optional<Message> incoming_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;  // the first is running
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace

std::optional<Element> element_of(c10::ScalarType dtype) {
  // In the order of Element.
  constexpr std::array dtypes{at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kChar,
                              at::kByte,  at::kInt,    at::kLong, at::kBool};
  const auto* found = std::ranges::find(dtypes, dtype);
  if (found == dtypes.end()) return std::nullopt;
  return static_cast<Element>(found - dtypes.begin());
}

Link link_over(std::unique_ptr<Transport> transport, int rank, int size) {
  if (!transport) return {};
  auto backend = c10::make_intrusive<CpuBackend>(std::move(transport), rank, size);
  return {.backend = backend,
          .name = backend->getBackendName(),
          .split =
              [backend, rank](const std::vector<int>& members) {
                return link_over(backend->transport().split(members), rank_among(members, rank),
                                 static_cast<int>(members.size()));
              },
          .abort = [backend](const std::string& reason) { backend->transport().abort(reason); }};
}

}  // namespace inspan

#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "inspan/reduce.h"

namespace inspan {

struct WorldOptions {
  // The limit on any single wait, including the wait for all ranks to join.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  // Use the CPU even where there are GPUs.
  bool cpu = false;
  // On the CPU, make malloc keep the memory that tensors free, as CUDA's caching allocator does.
  // This avoids faulting the same pages in at every step. It affects the whole process.
  bool cache_memory = true;
};

struct Group;

// One rank's handle on the group of ranks that train together, like a process group in
// torch.distributed. Copies of a World refer to the same group, and only one thread may use it at a
// time. Failures are thrown as a std::exception. After a failure during a wait, the world cannot be
// used again.
//
// Every rank must make the same collective calls, in the same order, with the same sizes and
// dtypes. A tensor may have any strides and be on any device. On the CPU, a call blocks until its
// result is ready. On a GPU it may return sooner, and later work on the current stream sees the
// result.
class World {
 public:
  // A world of one rank, on the CPU.
  World();
  explicit World(std::shared_ptr<Group> group);

  // Joins the ranks that inspan run, torchrun, mpirun or srun has started. Without a launcher, it
  // returns a world of one rank. It also makes this rank's GPU the current device.
  static World from_environment(const WorldOptions& options = {});

  int rank() const;
  int size() const;
  at::Device device() const;
  // "NCCL", "shared memory", "MPI", "TCPStore", or "none" in a world of one.
  std::string backend() const;

  void all_reduce(const at::Tensor& tensor, Reduce op = Reduce::sum) const;
  void broadcast(const at::Tensor& tensor, int root = 0) const;
  // Returns the ranks' tensors, stacked along a new first dimension.
  at::Tensor all_gather(const at::Tensor& tensor) const;
  // Returns this rank's slice of the reduced tensor. The first dimension of `tensor` must be
  // divisible by size().
  at::Tensor reduce_scatter(const at::Tensor& tensor, Reduce op = Reduce::sum) const;
  void barrier() const;

  // send() may block until the peer calls receive(). Messages between two ranks arrive in order.
  void send(const at::Tensor& tensor, int to) const;
  void receive(const at::Tensor& tensor, int from) const;
  // Sends and receives at once, so that two ranks can send to each other without a deadlock. Pass
  // an undefined tensor to skip the send or the receive.
  void send_receive(const at::Tensor& outgoing, int to, const at::Tensor& incoming, int from) const;

  // Every rank must call this. It returns a world of the ranks that passed the same `color`, in
  // their current order.
  World split(int color) const;

  // The total time that this rank's computation has waited for communication, in this world and in
  // the worlds split from it. On a GPU, this call waits for the device.
  std::chrono::duration<double> communication_time() const;

  // For the library's own use.
  Group& group() const { return *group_; }

 private:
  std::shared_ptr<Group> group_;
};

// Runs `work` on `ranks` threads of this process, each with its own World and device. With 0, there
// is one thread for each visible GPU, or for each CPU device of the lease. If one thread throws,
// the waits of the others fail, and the first exception is rethrown to the caller.
void run_on_threads(int ranks, const std::function<void(const World&)>& work,
                    const WorldOptions& options = {});

}  // namespace inspan

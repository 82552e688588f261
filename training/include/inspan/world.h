#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "inspan/reduce.h"

namespace inspan {

struct WorldOptions {
  // For any one wait, also for the ranks to meet.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  // Use the CPU even where there are GPUs.
  bool cpu = false;
  // On the CPU, have malloc keep what tensors free, as CUDA's allocator does. It holds for the
  // whole process, and saves faulting the same pages in at each step.
  bool cache_memory = true;
};

struct Group;

// One rank's handle on the ranks that train together. Copies share it, and one thread uses it at a
// time. Failures are thrown as a std::exception, and after one in a wait the world is unusable.
//
// All ranks make the same collective calls, in the same order, with the same sizes and dtypes. A
// tensor may have any strides and be on any device. On the CPU a call returns with its result. On a
// GPU it may return sooner, and what follows on the current stream sees the result.
class World {
 public:
  // A world of one, on the CPU.
  World();
  explicit World(std::shared_ptr<Group> group);

  // Joins the ranks that inspan run, torchrun, mpirun or srun has started, or makes a world of one.
  // It also makes this rank's GPU the current one.
  static World from_environment(const WorldOptions& options = {});

  int rank() const;
  int size() const;
  at::Device device() const;
  // "NCCL", "shared memory", "MPI", "TCPStore", or "none" in a world of one.
  std::string backend() const;

  void all_reduce(const at::Tensor& tensor, Reduce op = Reduce::sum) const;
  void broadcast(const at::Tensor& tensor, int root = 0) const;
  // The ranks' tensors, stacked along a new first dimension.
  at::Tensor all_gather(const at::Tensor& tensor) const;
  // This rank's part of the reduced tensor, whose first dimension has to divide by size().
  at::Tensor reduce_scatter(const at::Tensor& tensor, Reduce op = Reduce::sum) const;
  void barrier() const;

  // A send may wait for its receive. Messages between two ranks arrive in order.
  void send(const at::Tensor& tensor, int to) const;
  void receive(const at::Tensor& tensor, int from) const;
  // Both at once, so that ranks may send to each other. An undefined tensor leaves its half out.
  void send_receive(const at::Tensor& outgoing, int to, const at::Tensor& incoming, int from) const;

  // A collective: the world of the ranks that pass the same `color`, in their present order.
  World split(int color) const;

  // How long this rank's computing has waited for communication, here and in the worlds split from
  // here. On a GPU, asking waits for the device.
  std::chrono::duration<double> communication_time() const;

  // For the library's own use.
  Group& group() const { return *group_; }

 private:
  std::shared_ptr<Group> group_;
};

// Runs `work` as `ranks` threads of this process, each with its own world handle and device. With
// 0, there is one for each visible GPU, or for each CPU device of the lease. If one throws, the
// others' waits fail, and the first exception is thrown again here.
void run_on_threads(int ranks, const std::function<void(const World&)>& work,
                    const WorldOptions& options = {});

}  // namespace inspan

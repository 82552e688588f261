#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <vector>

#include "comm/stopwatch.h"
#include "inspan/batch.h"
#include "inspan/world.h"

namespace inspan {

// How one rank reaches the others. A group of one has none of it.
struct Link {
  c10::intrusive_ptr<c10d::Backend> backend;
  std::string name = "none";
  // Every rank calls it, with the ranks of its own new group.
  std::function<Link(const std::vector<int>& members)> split;
  // Ends the waits of this rank and, where it can, of its peers. Any thread may call it.
  std::function<void(const std::string& reason)> abort;
};

// What a World is a handle on.
struct Group {
  int rank = 0;
  int size = 1;
  c10::Device device = c10::kCPU;
  Link link;
  std::shared_ptr<Stopwatch> waiting = std::make_shared<Stopwatch>(device);
  // On GPUs, the same ranks joined on their CPUs.
  std::shared_ptr<Group> host;
  bool ranks_are_threads = false;
  // The input of this rank's latest batch, if that is a filler. It counts for as long as it lives.
  std::optional<c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> filler;

  void note_batch(const Batch& batch) {
    filler.reset();
    if (batch.weight == 0) filler.emplace(batch.input().getIntrusivePtr());
  }
  // SyncBatchNorm leaves such a batch out of its statistics.
  bool has_filler() const { return filler && !filler->expired(); }
};

// The same ranks, for numbers that the host has and needs, such as shapes. Sending those through a
// GPU would make the host wait for all the work that is queued there.
inline World on_hosts(const World& world) {
  return world.group().host ? World(world.group().host) : world;
}

}  // namespace inspan

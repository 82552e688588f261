#pragma once

#include <functional>
#include <memory>
#include <string>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <vector>

#include "comm/stopwatch.h"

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
};

}  // namespace inspan

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "transport/reduction.h"

namespace inspan {

struct Buffer {
  std::byte* data = nullptr;
  std::size_t count = 0;
  Element type = Element::uint8;

  std::size_t bytes() const { return count * size_of(type); }
};

struct Message {
  Buffer buffer;
  int peer = 0;
};

// Collectives on host memory between two or more ranks. Each call blocks until its result is there
// or a deadline passes, and then throws. One thread calls at a time.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::string_view name() const = 0;

  virtual void all_reduce(Buffer data, Reduce op) = 0;
  virtual void broadcast(Buffer data, int root) = 0;
  // `all` has a part for each rank, as large as `part`.
  virtual void all_gather(Buffer part, std::byte* all) = 0;
  virtual void reduce_scatter(const std::byte* all, Buffer part, Reduce op) = 0;
  // Both make progress at once, so two ranks may send to each other.
  virtual void exchange(std::optional<Message> outgoing, std::optional<Message> incoming) = 0;
  virtual void barrier() = 0;

  // Every rank calls it, with the ranks of its own group in rising order. Null for a group of one.
  virtual std::unique_ptr<Transport> split(const std::vector<int>& members) = 0;
  // Makes the peers' waits fail with `reason`, where it can. Any thread may call it at any time.
  virtual void abort(std::string_view reason) = 0;
};

}  // namespace inspan

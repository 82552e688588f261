#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/file.h"
#include "transport/reduction.h"

namespace inspan {

// What a rank is calling, for the others to compare with their own.
struct Call {
  enum class Kind : std::uint8_t {
    barrier,
    all_reduce,
    broadcast,
    all_gather,
    reduce_scatter,
    send,
    receive
  };

  std::uint64_t count = 0;
  std::int32_t peer = 0;  // or root
  Kind kind = Kind::barrier;
  Element type = Element::uint8;
  Reduce op = Reduce::sum;

  bool operator==(const Call&) const = default;
};

// "all_reduce (sum) of 12 float32".
std::string describe_call(const Call& call);

// The memory that the ranks of one group share. It has no name in any file system, so it ends with
// the last of them. Everything in it starts as zeros, and takes memory only once it is touched.
class Segment {
 public:
  // A CPU fetches cache lines in pairs.
  static constexpr std::size_t line = 128;
  static constexpr std::size_t slot_bytes = 256 << 10;
  static constexpr std::size_t ring_bytes = 1 << 20;
  static constexpr int most_ranks = 256;

  // What a waiter sleeps on.
  struct alignas(line) Wakeup {
    std::atomic<std::uint32_t> count;
    std::atomic<std::uint32_t> sleepers;
  };

  struct Header {
    alignas(line) std::atomic<std::uint64_t> arrivals;  // at meetings, of all ranks together
    Wakeup wakeup;                                      // for meetings
    alignas(line) std::atomic<bool> is_failing;
    std::atomic<bool> has_failed;  // `failure` is complete
    std::array<char, 500> failure;
  };

  struct RankSlot {
    alignas(line) std::array<Call, 2> calls;  // by the parity of the meeting
    alignas(line) std::atomic<std::uint64_t> meetings;
    std::atomic<bool> has_left;
    cpu_set_t cores;
    Wakeup wakeup;  // for messages
  };

  // Bytes from one rank to another. The counts only ever rise.
  struct Ring {
    alignas(line) std::atomic<std::uint64_t> written;
    alignas(line) std::atomic<std::uint64_t> read;
    alignas(line) std::array<std::byte, ring_bytes> bytes;
  };

  static Fd create_file(int ranks);
  // A process passes its rank, and is seen to be alive until it ends. Threads pass none.
  Segment(Fd file, int ranks, int process_rank = -1);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  int ranks() const { return ranks_; }
  int file() const { return file_.get(); }
  Header& header() const { return *reinterpret_cast<Header*>(memory_); }
  RankSlot& slot_of(int rank) const;
  // Each rank has two, so that it can fill one while the others still read the other.
  std::byte* slot(int rank, std::uint64_t turn) const;
  Ring& ring(int from, int to) const;

  // Whether another rank has closed the segment, or its process has ended.
  bool is_gone(int rank) const;

 private:
  Fd file_;
  int ranks_;
  bool joins_processes_;
  std::byte* memory_ = nullptr;
};

}  // namespace inspan

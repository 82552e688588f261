#pragma once

#include <memory>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "base/units.h"
#include "transport/transport.h"

namespace inspan {

// For CPU ranks on several hosts that no MPI has started. All their data goes through the store on
// rank 0's host, so it is the slowest transport. Rank 0's ends only after the others'.
std::unique_ptr<Transport> join_through_store(c10::intrusive_ptr<c10d::Store> store, int rank,
                                              int ranks, Clock::duration timeout);

// Throws at the deadline, and names a rank that has not called it.
void await_all_ranks(c10d::Store& store, int rank, int size, std::chrono::milliseconds timeout);

}  // namespace inspan

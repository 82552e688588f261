#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/units.h"
#include "transport/segment.h"

namespace inspan {

// Gives all who pass the same name the same segment.
using SegmentRendezvous =
    std::function<std::shared_ptr<Segment>(const std::string& name, int rank, int ranks)>;

// For processes of one user on one host. Rank 0 hands the segment out over an abstract Unix socket,
// and each returns once all have it.
SegmentRendezvous process_rendezvous(Clock::duration timeout);

// For threads that share the result.
SegmentRendezvous thread_rendezvous();

}  // namespace inspan

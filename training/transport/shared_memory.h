#pragma once

#include <memory>
#include <string>

#include "transport/rendezvous.h"
#include "transport/transport.h"

namespace inspan {

// For ranks on one host. Beyond what every transport does, it notices a dead peer, and ranks whose
// calls differ.
std::unique_ptr<Transport> share_memory(SegmentRendezvous rendezvous, const std::string& name,
                                        int rank, int ranks, Clock::duration timeout);

}  // namespace inspan

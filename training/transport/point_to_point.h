#pragma once

#include <optional>

#include "transport/segment_group.h"
#include "transport/transport.h"

namespace inspan {

// Sends and receives through the segment's rings. A send returns once its last byte is in the ring,
// so a small one does not wait for its receiver.
void send_and_receive(SegmentGroup& group, const std::optional<Message>& outgoing,
                      const std::optional<Message>& incoming);

}  // namespace inspan

#pragma once

#include <optional>

#include "transport/team.h"
#include "transport/transport.h"

namespace inspan {

// Sends and receives through the segment's rings. A send returns once its last byte is in the ring,
// so a small one does not wait for its receiver.
void exchange_mail(Team& team, const std::optional<Message>& outgoing,
                   const std::optional<Message>& incoming);

}  // namespace inspan

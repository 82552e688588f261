#pragma once

#include "machine/os/fd.h"

namespace inspan {

// A free TCP port that no other Inspan job is given while this lives. Rank 0 binds its port
// seconds after we choose it, so the choice itself has to be locked.
class PortReservation {
 public:
  PortReservation();
  int port() const { return port_; }

 private:
  int port_ = 0;
  Fd lock_;
};

// Ranks that meet without TCP, as the training library's do, say so in a datagram to the abstract
// socket "inspan-met-PORT".
class MeetingNotice {
 public:
  explicit MeetingNotice(int port);
  bool has_come() const;

 private:
  Fd socket_;
};

// Among the launchers on this host that meet at `port`, only the first gets it.
Fd try_lead_rendezvous(int port);

}  // namespace inspan

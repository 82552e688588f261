#pragma once

#include "machine/os/fd.h"

namespace inspan {

// Moves the rest of the program to a process that outlives the terminal and the login. Until
// `complete`, that process still writes to the caller's streams, and the caller waits: so what goes
// wrong while starting is seen, with its exit status. Create it before any thread.
class Detachment {
 public:
  // Returns only in the new process.
  Detachment();

  // Lets the caller exit with success, and points the standard streams at /dev/null.
  void complete();

 private:
  Fd caller_;
};

}  // namespace inspan

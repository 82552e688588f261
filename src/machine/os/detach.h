#pragma once

#include <functional>
#include <string>

#include "machine/os/fd.h"

namespace inspan {

// Moves the rest of the program to a process that outlives the terminal and the login. Until
// `complete`, that process still writes to the caller's streams, and the caller waits: so what goes
// wrong while starting is seen, with its exit status. Create it before any thread.
class Detachment {
 public:
  // Returns only in the new process.
  Detachment();

  // The same for a part of the program, while the caller goes on with the rest. Returns 0 once
  // `work` has called `complete`, or else the status that it has returned. It must not throw.
  static int run(const std::function<int(Detachment)>& work);

  // Lets the caller exit with success, and points the standard streams at /dev/null.
  void complete();

 private:
  explicit Detachment(Fd caller) : caller_(std::move(caller)) {}

  Fd caller_;
};

// What `work` returns or throws, from a child process. What it loads, such as the NVIDIA driver,
// then takes none of our memory. Call it before any thread.
std::string in_child_process(const std::function<std::string()>& work);

}  // namespace inspan

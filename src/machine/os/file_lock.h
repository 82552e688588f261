#pragma once

#include "machine/os/fd.h"

namespace inspan {

// These are flock(2) locks. A lock belongs to the open file, so a child that inherits the
// descriptor shares it, and it ends only when the last copy is closed. Nothing here unlocks:
// that would free it for every holder.

// False if someone else holds the lock. Throws if the file system has no locks.
bool try_lock(const Fd& file);

// Whether someone holds the lock. `file` must be freshly opened and be closed soon, because until
// then it makes `try_lock` fail for others. Two such looks do not disturb each other.
bool is_locked(const Fd& file);

}  // namespace inspan

#pragma once

#include "machine/os/fd.h"

namespace inspan {

// These are flock(2) locks. A lock belongs to the open file, so a child that inherits the
// descriptor shares it, and it ends only when the last copy is closed.

// False if someone else holds the lock. Throws if the file system has no locks.
bool try_lock(const Fd& file);
// The same for a lock that others may hold too, and that `is_locked` does not see.
bool try_lock_shared(const Fd& file);
// Blocks until nobody holds the lock.
void wait_until_unlocked(const Fd& file);

// Whether someone holds the lock. `file` must be freshly opened and be closed soon, because until
// then it makes `try_lock` fail for others. Two such looks do not disturb each other.
bool is_locked(const Fd& file);

// Frees the open file's locks for every process that shares it, those on ranges of bytes too.
void unlock_for_all(const Fd& file);

}  // namespace inspan

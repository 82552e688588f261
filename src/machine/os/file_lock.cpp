#include "machine/os/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"

namespace inspan {
namespace {

bool try_flock(const Fd& file, int kind) {
  if (TEMP_FAILURE_RETRY(flock(file.get(), kind | LOCK_NB)) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  const int code = errno;
  std::error_code ignored;
  const Path path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file.get()), ignored);
  throw_errno("lock " + path.string(), code);
}

}  // namespace

bool try_lock(const Fd& file) {
  return try_flock(file, LOCK_EX);
}

bool try_lock_shared(const Fd& file) {
  return try_flock(file, LOCK_SH);
}

void wait_until_unlocked(const Fd& file) {
  TEMP_FAILURE_RETRY(flock(file.get(), LOCK_SH));
}

bool is_locked(const Fd& file) {
  return !try_lock_shared(file);
}

void unlock_for_all(const Fd& file) {
  flock(file.get(), LOCK_UN);
  struct flock everything{.l_type = F_UNLCK};
  fcntl(file.get(), F_OFD_SETLK, &everything);
}

}  // namespace inspan

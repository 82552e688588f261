#include "machine/os/file_lock.h"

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

bool is_locked(const Fd& file) {
  return !try_flock(file, LOCK_SH);
}

}  // namespace inspan

#include "core/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

namespace inspan {

std::optional<std::string> read_whole_file(const Path& file) {
  const Fd in(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!in && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  struct stat status{};
  if (!in || fstat(in.get(), &status) != 0) throw_errno("read " + file.string());
  if (!S_ISREG(status.st_mode)) throw Error("cannot read {}: it is not a file", file.string());
  return read_up_to(in.get(), status.st_size, file);
}

std::string read_up_to(int descriptor, std::size_t size, const Path& file) {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got = read(descriptor, bytes.data() + done, bytes.size() - done);
    if (got < 0 && errno != EINTR) throw_errno("read " + file.string());
    if (got == 0) bytes.resize(done);
    if (got > 0) done += got;
  }
  return bytes;
}

}  // namespace inspan

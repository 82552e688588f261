#include "state/files.h"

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

void write_durably(const Path& file, std::string_view bytes) {
  const Fd out(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!out) throw_errno("write " + file.string());
  while (!bytes.empty()) {
    const ssize_t put = write(out.get(), bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) throw_errno("write " + file.string());
    if (put > 0) bytes.remove_prefix(put);
  }
  if (fsync(out.get()) != 0) throw_errno("write " + file.string());
}

void rename_durably(const Path& from, const Path& to) {
  // Some network file systems cannot sync a folder, and need not.
  const auto sync = [](const Path& path) {
    fsync(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get());
  };
  sync(from);
  if (rename(from.c_str(), to.c_str()) != 0) throw_errno("write " + to.string());
  sync(std::filesystem::absolute(to).parent_path());
}

void replace_file(const Path& file, std::string_view bytes) {
  const Path draft = fmt::format("{}.{}.partial", file.string(), getpid());
  try {
    write_durably(draft, bytes);
    rename_durably(draft, file);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace inspan

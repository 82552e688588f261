#include "base/file.h"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <random>

#include "base/error.h"

namespace inspan {

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{.fd = fd, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> read_some(int fd) {
  std::array<char, 65536> buffer;
  const ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  if (size > 0) return std::string(buffer.data(), size);
  if (size < 0 && errno == EAGAIN) return std::string();
  if (size == 0) errno = 0;
  return std::nullopt;
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string text;
  while (const auto piece = read_some(fd)) {
    text += *piece;
    if (piece->empty() || text.size() > limit) return std::nullopt;
  }
  if (errno != 0) return std::nullopt;
  return text;
}

void write_durably(const Path& file, std::string_view bytes) {
  const Fd out(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!out || !write_all(out.get(), bytes) || fsync(out.get()) != 0)
    throw_errno("write " + file.string());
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

void replace_file(const Path& file, std::string_view bytes, Durability durability) {
  // Others may be writing the same file, even from other hosts.
  const Path draft = fmt::format("{}.{:08x}.partial", file.string(), std::random_device()());
  const Fd out(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!out) throw_errno("write " + file.string());
  try {
    if (!write_all(out.get(), bytes)) throw_errno("write " + file.string());
    if (durability == Durability::on_disk) {
      if (fsync(out.get()) != 0) throw_errno("write " + file.string());
      rename_durably(draft, file);
    } else if (rename(draft.c_str(), file.c_str()) != 0) {
      throw_errno("write " + file.string());
    }
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace inspan

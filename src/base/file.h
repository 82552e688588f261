#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace inspan {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Fd() { close(); }

  Fd& operator=(Fd&& other) noexcept {
    if (this != &other) {
      close();
      fd_ = std::exchange(other.fd_, -1);
    }
    return *this;
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  // Leaves errno alone.
  void close() {
    const int saved = errno;
    if (fd_ >= 0) ::close(std::exchange(fd_, -1));
    errno = saved;
  }

 private:
  int fd_ = -1;
};

// Waits for room even on a descriptor that does not block. False, with errno set, on failure.
bool write_all(int fd, std::string_view bytes);
// One read of up to 64 KiB: empty if nothing is there yet, absent at the end or on failure.
std::optional<std::string> read_some(int fd);
// Absent on failure, or if there are more than `limit` bytes.
std::optional<std::string> read_all(int fd, std::size_t limit);

// These return once the change is on the disk, and throw on failure.
void write_durably(const Path& file, std::string_view bytes);
void rename_durably(const Path& from, const Path& to);

enum class Durability : std::uint8_t {
  cached,   // a crash of the machine may undo it
  on_disk,  // it survives one, at the cost of waiting for the disk
};
// Readers see the old content or the new, never a part. Throws on failure, and the old then stays.
void replace_file(const Path& file, std::string_view bytes, Durability durability);

}  // namespace inspan

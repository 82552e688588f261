#include "machine/os/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "machine/os/host.h"

namespace inspan {

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("create a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {.read = Fd(ends[0]), .write = Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("create a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::optional<std::string> receive_message(int socket) {
  for (;;) {
    const ssize_t size = recv(socket, nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    // A peer that ends with a message unread resets the connection, but what it sent still follows.
    if (size < 0 && errno == ECONNRESET) continue;
    if (size < 0 && errno == EAGAIN) return std::string();
    if (size <= 0) return std::nullopt;
    std::string message(size, '\0');
    if (recv(socket, message.data(), message.size(), 0) == size) return message;
  }
}

Fd memory_file(std::string_view bytes, const char* label) {
  Fd file(memfd_create(label, MFD_CLOEXEC));
  if (!file || !write_all(file.get(), bytes)) throw_errno("create a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Fd open_file(const Path& path, int flags) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file) throw_errno("open " + path.string());
  return file;
}

void link_neighbours(const Path& file, const Path& copy) {
  constexpr int most = 200;
  std::error_code error;
  const Path whole_copy = std::filesystem::absolute(copy, error).lexically_normal();
  std::filesystem::directory_iterator entry(
      std::filesystem::absolute(file, error).lexically_normal().parent_path(), error);
  for (int seen = 0; seen < most && entry != end(entry); ++seen, entry.increment(error)) {
    const Path name = entry->path().filename();
    // Git would take a folder with a .git for a repository inside the user's own.
    const bool is_left_out = name == "__pycache__" || name == ".git";
    if (is_left_out || whole_copy.string().starts_with(entry->path().string() + "/")) continue;
    std::error_code exists;
    std::filesystem::create_symlink(entry->path(), copy.parent_path() / name, exists);
  }
}

void make_folders(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw_errno("create the folder " + path.string(), error.value());
}

std::optional<std::string> read_file(const Path& path, std::size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file ? read_all(file.get(), limit) : std::nullopt;
}

std::size_t raise_open_file_limit(std::size_t wanted) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{std::clamp<rlim_t>(wanted, limit.rlim_cur, limit.rlim_max), limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) throw_errno("open /dev/null");
  }
}

std::vector<std::string> entry_names(const Path& folder, std::string_view prefix) {
  std::vector<std::string> names;
  // Several times faster than directory_iterator, which makes a path of each.
  DIR* entries = opendir(folder.c_str());
  if (entries == nullptr) return names;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own
  while (const dirent* entry = readdir(entries)) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(prefix) && name != "." && name != "..") names.emplace_back(name);
  }
  closedir(entries);
  return names;
}

std::vector<int> numbered_entries(const Path& folder) {
  std::vector<int> numbers;
  for (const auto& name : entry_names(folder)) {
    const auto number = parse_integer(name).value_or(-1);
    if (number >= 0 && number <= INT32_MAX) numbers.push_back(static_cast<int>(number));
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace inspan

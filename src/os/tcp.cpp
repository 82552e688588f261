#include "os/tcp.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include <fmt/format.h>

#include "base/text.h"
#include "os/proc.h"

namespace inspan {
namespace {

// States in /proc/net/tcp.
constexpr std::string_view established = "01";
constexpr std::string_view listening = "0A";

struct TcpSocket {
  std::string local;  // address and port, in hexadecimal
  std::string remote;
  std::string state;
  std::string inode;
};

std::optional<std::vector<TcpSocket>> read_tcp_table() {
  const auto table = read_file("/proc/net/tcp");
  if (!table) return std::nullopt;
  const std::string rows = *table + read_file("/proc/net/tcp6").value_or("");
  std::vector<TcpSocket> sockets;
  for (const auto row : split(rows, '\n')) {
    auto fields = split(row, ' ');
    std::erase(fields, "");
    if (fields.size() < 10) continue;
    sockets.push_back({std::string(fields[1]), std::string(fields[2]), std::string(fields[3]),
                       std::string(fields[9])});
  }
  return sockets;
}

bool has_port(const std::string& endpoint, int port) {
  return endpoint.ends_with(fmt::format(":{:04X}", port));
}

// The kernel prints an address as one or four 32-bit words, each in the host's byte order.
std::string host_of(std::string_view endpoint) {
  const auto digits = endpoint.substr(0, endpoint.find(':'));
  std::array<std::uint32_t, 4> words{};
  for (std::size_t i = 0; i < std::min(words.size(), digits.size() / 8); ++i) {
    std::from_chars(&digits[i * 8], &digits[i * 8] + 8, words[i], 16);
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(digits.size() == 8 ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
  const std::string host = text.data();
  return contains(host, ".") ? host.substr(host.rfind(':') + 1) : host;
}

}  // namespace

std::optional<bool> shows_tcp_activity(int port, std::span<const pid_t> processes) {
  const auto table = read_tcp_table();
  if (!table) return std::nullopt;
  std::set<std::string> files;
  for (const pid_t pid : processes) {
    for (const auto& [link, target] : open_files(pid)) files.insert(target);
  }
  return std::ranges::any_of(*table, [&](const TcpSocket& socket) {
    return has_port(socket.local, port) || has_port(socket.remote, port) ||
           (socket.state == listening && files.contains("socket:[" + socket.inode + "]"));
  });
}

std::optional<std::vector<std::string>> connected_hosts(int port, bool as_server) {
  const auto table = read_tcp_table();
  if (!table) return std::nullopt;
  std::vector<std::string> hosts;
  for (const auto& socket : *table) {
    if (socket.state == established && has_port(as_server ? socket.local : socket.remote, port)) {
      hosts.push_back(host_of(socket.remote));
    }
  }
  return hosts;
}

Knock::Knock(const std::string& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), "9", &hints, &found) != 0) return;
  socket_ = Fd(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(socket_.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) {
    socket_.close();
  }
  freeaddrinfo(found);
}

bool Knock::was_answered() const {
  pollfd done{.fd = socket_.get(), .events = POLLOUT};
  int error = 0;
  socklen_t size = sizeof error;
  return poll(&done, 1, 0) == 1 &&
         getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 &&
         (error == 0 || error == ECONNREFUSED);
}

}  // namespace inspan

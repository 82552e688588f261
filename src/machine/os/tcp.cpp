#include "machine/os/tcp.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include <fmt/format.h>

#include "base/text.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

using TcpSocket = inet_diag_msg;

// Through sock_diag, as `ss` does. Reading /proc/net/tcp takes longer than a whole launch.
bool list_sockets(std::uint8_t family, std::vector<TcpSocket>& sockets) {
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 query;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 0xFFF}};
  if (send(kernel.get(), &request, sizeof request, 0) < 0) return false;
  while (const auto reply = read_some(kernel.get())) {
    nlmsghdr header{};
    for (std::size_t at = 0; at + sizeof header <= reply->size();
         at += NLMSG_ALIGN(header.nlmsg_len)) {
      std::memcpy(&header, &(*reply)[at], sizeof header);
      const char* body = reply->data() + at + sizeof header;
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        int error = 0;
        std::memcpy(&error, body, sizeof error);
        return error == 0;
      }
      std::memcpy(&sockets.emplace_back(), body, sizeof(TcpSocket));
    }
  }
  return false;
}

std::optional<std::vector<TcpSocket>> read_tcp_table() {
  std::vector<TcpSocket> sockets;
  if (!list_sockets(AF_INET, sockets)) return std::nullopt;
  list_sockets(AF_INET6, sockets);
  return sockets;
}

std::string far_host(const TcpSocket& socket) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(socket.idiag_family, socket.id.idiag_dst, text.data(), text.size());
  // An IPv6 socket shows an IPv4 peer as ::ffff:10.0.0.1.
  const std::string host = text.data();
  return contains(host, ".") ? host.substr(host.rfind(':') + 1) : host;
}

}  // namespace

std::optional<Contact> tcp_contact(int port, std::span<const std::vector<pid_t>> groups) {
  const auto table = read_tcp_table();
  if (!table) return std::nullopt;
  std::map<std::string, std::size_t> owners;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const pid_t pid : groups[group]) {
      for (const auto& [link, target] : open_files(pid)) owners[target] = group;
    }
  }
  Contact contact = Contact::none;
  std::map<std::pair<int, int>, std::size_t> ends;  // their owners, by near and far port
  for (const TcpSocket& socket : *table) {
    const int near = ntohs(socket.id.idiag_sport);
    const int far = ntohs(socket.id.idiag_dport);
    if (near == port || far == port) return Contact::made;
    const auto owner = owners.find(fmt::format("socket:[{}]", socket.idiag_inode));
    if (owner == owners.end()) continue;
    if (socket.idiag_state == TCP_LISTEN) contact = Contact::listening;
    const auto other_end = ends.find({far, near});
    if (other_end != ends.end() && other_end->second != owner->second) return Contact::made;
    ends[{near, far}] = owner->second;
  }
  return contact;
}

std::optional<std::vector<std::string>> connected_hosts(int port, bool as_server) {
  const auto table = read_tcp_table();
  if (!table) return std::nullopt;
  std::vector<std::string> hosts;
  for (const auto& socket : *table) {
    const int server_port = ntohs(as_server ? socket.id.idiag_sport : socket.id.idiag_dport);
    if (socket.idiag_state == TCP_ESTABLISHED && server_port == port)
      hosts.push_back(far_host(socket));
  }
  return hosts;
}

HostPing::HostPing(const std::string& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), "9", &hints, &found) != 0) return;
  socket_ = Fd(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(socket_.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) {
    socket_.close();
  }
  freeaddrinfo(found);
}

bool HostPing::was_answered() const {
  pollfd done{.fd = socket_.get(), .events = POLLOUT};
  int error = 0;
  socklen_t size = sizeof error;
  return poll(&done, 1, 0) == 1 &&
         getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 &&
         (error == 0 || error == ECONNREFUSED);
}

}  // namespace inspan

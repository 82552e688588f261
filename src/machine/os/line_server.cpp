#include "machine/os/line_server.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

constexpr Bytes longest_line = 16 * mebibyte;

}  // namespace

LineServer::LineServer()
    : name_("inspan-" + random_id()),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name_.copy(&address.sun_path[1], name_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  if (!listener_ || bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw_errno("create a socket");
  }
}

void LineServer::watch(PollSet& events) const {
  events.wake_on(listener_.get());
  for (const auto& client : clients_) events.wake_on(client.socket.get());
}

void LineServer::accept_clients() {
  while (Fd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        peer.uid == geteuid()) {
      clients_.push_back({.id = next_id_++, .socket = std::move(client)});
    }
  }
}

std::vector<LineServer::Line> LineServer::receive() {
  accept_clients();
  std::vector<Line> lines;
  for (auto& [id, socket, pending] : clients_) {
    const auto bytes = read_some(socket.get());
    std::size_t start = 0;
    std::size_t end = pending.size();
    pending += bytes.value_or("");
    for (; (end = pending.find('\n', end)) != std::string::npos; start = ++end)
      lines.push_back({.client = id, .text = pending.substr(start, end - start)});
    pending.erase(0, start);
    if (bytes && pending.size() <= longest_line) continue;
    socket.close();
    lines.push_back({.client = id, .is_end = true});
  }
  clients_.remove_if([](const Client& client) { return !client.socket; });
  return lines;
}

void LineServer::send(int client, const std::string& text) const {
  const auto found = std::ranges::find(clients_, client, &Client::id);
  if (found == clients_.end()) return;
  const std::string line = text + "\n";
  if (std::cmp_not_equal(::send(found->socket.get(), line.data(), line.size(), MSG_NOSIGNAL),
                         line.size())) {
    shutdown(found->socket.get(), SHUT_RDWR);
  }
}

}  // namespace inspan

#include "machine/os/port.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

// Below the ports that Linux gives to outgoing connections, and below PyTorch's default of 29500.
constexpr int first_port = 20000;
constexpr int port_count = 9000;

template <typename Address>
Fd bind_socket(int family, const Address& address, int type = SOCK_STREAM) {
  Fd socket(::socket(family, type | SOCK_CLOEXEC, 0));
  if (!socket) throw_errno("create a socket");
  if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    socket.close();
  }
  return socket;
}

// An abstract socket name has the scope of a port: all users of one network namespace. The kernel
// frees it with its holder and it leaves no file.
Fd lock_port(int port, std::string_view role = "port") {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "inspan-{}-{}", role, port);
  return bind_socket(AF_UNIX, address);
}

bool is_free(int port) {
  const sockaddr_in any{.sin_family = AF_INET, .sin_port = htons(port)};
  return static_cast<bool>(bind_socket(AF_INET, any));
}

}  // namespace

Fd try_lead_rendezvous(int port) {
  return lock_port(port, "leader");
}

MeetingNotice::MeetingNotice(int port) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "inspan-met-{}", port);
  socket_ = bind_socket(AF_UNIX, address, SOCK_DGRAM);
}

bool MeetingNotice::has_come() const {
  char byte = 0;
  return socket_ && recv(socket_.get(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) >= 0;
}

PortReservation::PortReservation() {
  const int start = static_cast<int>(random_bits() % port_count);
  for (int i = 0; i < port_count; ++i) {
    port_ = first_port + ((start + i) % port_count);
    lock_ = lock_port(port_);
    if (lock_ && is_free(port_)) return;
  }
  throw Error("no TCP port from {} to {} is free", first_port, first_port + port_count - 1);
}

}  // namespace inspan

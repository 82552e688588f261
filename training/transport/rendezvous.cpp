#include "transport/rendezvous.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace inspan {
namespace {

// Each side sends these. The one from rank 0 carries the segment.
struct Handshake {
  int rank = 0;
  int ranks = 0;
};

class Meeting {
 public:
  Meeting(const std::string& name, int rank, int ranks, Clock::duration timeout)
      : own_{rank, ranks}, timeout_(timeout), deadline_(Clock::now() + timeout) {
    fmt::format_to(&address_.sun_path[1], "inspan-ranks-{}-{}", geteuid(), stable_hash(name));
  }

  std::shared_ptr<Segment> host() const {
    auto segment = std::make_shared<Segment>(Segment::create_file(own_.ranks), own_.ranks, 0);
    const auto guests = gather_guests();
    for (int rank = 1; rank < own_.ranks; ++rank) send(guests[rank], segment->file());
    // Nobody starts before all hold their locks, since a rank without one counts as dead.
    for (int rank = 1; rank < own_.ranks; ++rank) receive(guests[rank], rank);
    for (int rank = 1; rank < own_.ranks; ++rank) send(guests[rank]);
    return segment;
  }

  std::shared_ptr<Segment> visit() const {
    Fd link = new_socket();
    while (connect(link.get(), address(), sizeof address_) != 0) {
      if (Clock::now() > deadline_) throw_late(0);
      std::this_thread::sleep_for(2ms);
    }
    if (!is_own_user(link)) throw Error("another user's process stands in for rank 0");
    send(link);
    Fd file;
    receive(link, 0, &file);
    auto segment = std::make_shared<Segment>(std::move(file), own_.ranks, own_.rank);
    send(link);
    receive(link, 0);
    return segment;
  }

 private:
  static Fd new_socket() {
    Fd link(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!link) throw_errno("create a socket");
    return link;
  }

  static bool is_own_user(const Fd& link) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
  }

  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  // By rank. The name is free again on return, before any guest can come back to it.
  std::vector<Fd> gather_guests() const {
    const Fd door = new_socket();
    if (bind(door.get(), address(), sizeof address_) != 0 || listen(door.get(), own_.ranks) != 0) {
      throw Error("cannot wait for the other ranks: {}; does another job use the same MASTER_PORT?",
                  errno_text());
    }
    std::vector<Fd> guests(own_.ranks);
    for (int missing = 1; missing < own_.ranks;) {
      await(door, missing);
      Fd link(accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!link && errno != EAGAIN && errno != ECONNABORTED) throw_errno("accept a rank");
      if (!link || !is_own_user(link)) continue;
      const auto [rank, ranks] = receive(link, missing);
      if (ranks != own_.ranks)
        throw Error("rank {} counts {} ranks, but rank 0 counts {}", rank, ranks, own_.ranks);
      if (rank < 1 || rank >= ranks || guests[rank])
        throw Error("two processes say that they are rank {}", rank);
      guests[rank] = std::move(link);
      while (missing < own_.ranks && guests[missing]) ++missing;
    }
    return guests;
  }

  [[noreturn]] void throw_late(int rank) const {
    throw Error("rank {} has not joined rank {} within {}", rank, own_.rank,
                format_duration(timeout_));
  }

  void await(const Fd& link, int rank) const {
    pollfd readable{.fd = link.get(), .events = POLLIN};
    while (poll(&readable, 1, 100) <= 0) {
      // Rank 0 gives up first, since it knows who is missing.
      if (Clock::now() > deadline_ + (own_.rank == 0 ? 0s : 2s)) throw_late(rank);
    }
  }

  // A failure shows when the answer is missing.
  void send(const Fd& link, int file = -1) const {
    Handshake handshake = own_;
    iovec data{&handshake, sizeof handshake};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1};
    if (file >= 0) {
      message.msg_control = control.data();
      message.msg_controllen = control.size();
      cmsghdr* rights = CMSG_FIRSTHDR(&message);
      *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    }
    sendmsg(link.get(), &message, MSG_NOSIGNAL);
  }

  Handshake receive(const Fd& link, int rank, Fd* file = nullptr) const {
    await(link, rank);
    Handshake handshake;
    iovec data{&handshake, sizeof handshake};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = file == nullptr ? 0 : control.size()};
    if (recvmsg(link.get(), &message, MSG_CMSG_CLOEXEC) != sizeof handshake)
      throw Error("lost a peer: rank {} ended while the ranks were meeting", rank);
    if (file == nullptr) return handshake;
    const cmsghdr* rights = CMSG_FIRSTHDR(&message);
    if (rights == nullptr) throw_errno("receive the ranks' shared memory", EMFILE);
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    *file = Fd(fd);
    return handshake;
  }

  Handshake own_;
  Clock::duration timeout_;
  Instant deadline_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

}  // namespace

SegmentRendezvous process_rendezvous(Clock::duration timeout) {
  return [timeout](const std::string& name, int rank, int ranks) {
    const Meeting meeting(name, rank, ranks, timeout);
    return rank == 0 ? meeting.host() : meeting.visit();
  };
}

SegmentRendezvous thread_rendezvous() {
  struct Registry {
    std::mutex mutex;
    std::map<std::string, std::pair<std::shared_ptr<Segment>, int>> waiting;
  };
  return
      [registry = std::make_shared<Registry>()](const std::string& name, int /*rank*/, int ranks) {
        const std::scoped_lock lock(registry->mutex);
        auto& [posted, takers] = registry->waiting[name];
        if (!posted) posted = std::make_shared<Segment>(Segment::create_file(ranks), ranks);
        auto segment = posted;
        if (++takers == ranks) registry->waiting.erase(name);
        return segment;
      };
}

}  // namespace inspan

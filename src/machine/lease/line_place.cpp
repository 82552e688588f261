#include "machine/lease/line_place.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "machine/lease/queue_order.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

// Calls bind or connect on a new socket, with the abstract address of an entry. Empty on failure.
Fd socket_for(const std::string& entry, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = "inspan-line" + entry.substr(entry.rfind('-'));
  const std::size_t size = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Fd end(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto length = static_cast<socklen_t>(sizeof address.sun_family + 1 + size);
  if (attach(end.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) end.close();
  return end;
}

ucred peer_of(const Fd& end) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(end.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

// One that is suspended, as by Ctrl-Z, would hold up all behind it.
bool can_lead(const Fd& end) {
  const ucred peer = peer_of(end);
  return peer.uid == geteuid() && read_process_stat(peer.pid).value_or(ProcessStat()).state != 'T';
}

}  // namespace

bool LinePlace::is_crowded(const Path& lease_folder) {
  std::error_code error;
  std::filesystem::directory_iterator entry(
      lease_folder / fmt::format("{}-{}", queue_part, geteuid()), error);
  std::size_t count = 0;
  for (; count < front && entry != end(entry); entry.increment(error)) ++count;
  return count == front;
}

LinePlace::LinePlace(Path lease_folder, std::string line, Rank rank, std::string_view text,
                     bool is_patient)
    : lease_folder_(std::move(lease_folder)),
      line_(std::move(line)),
      name_(fmt::format("{}-{:020}-{}", line_, rank, random_id())),
      listener_([&] {
        Fd end = socket_for(name_, bind);
        if (!end || listen(end.get(), SOMAXCONN) != 0) throw_errno("create a socket");
        return end;
      }()),
      entry_(despite_cleaner([&] { return own_part().post(name_, text); })),
      is_patient_(is_patient) {
  find_leader();
}

LeaseFolder LinePlace::own_part() const {
  return LeaseFolder(lease_folder_).own_part(queue_part);
}

void LinePlace::find_leader() {
  leader_.close();
  position_ = 0;
  const LeaseFolder part = despite_cleaner([&] { return own_part(); });
  auto before = entry_names(part.path(), line_ + "-");
  std::erase_if(before, [&](const std::string& name) { return name >= name_; });
  // The longer the line, the less often each of its places checks.
  pause_ = std::clamp(static_cast<int>(before.size() / 2), 1, 30);
  next_check_ = Clock::now() + (pause_ * 1s);
  std::ranges::make_heap(before);
  for (; !before.empty(); before.pop_back()) {
    std::ranges::pop_heap(before);
    Fd end = socket_for(before.back(), connect);
    if (!end) part.locked_record(before.back());  // which removes it if it is dead
    if (!end || !can_lead(end)) continue;
    leader_ = std::move(end);
    // Until the leader tells us. Some of the entries may be dead.
    position_ = std::min(before.size(), front);
    return;
  }
}

void LinePlace::watch(PollSet& events) const {
  events.wake_on(listener_.get());
  events.wake_on(leader_.get());
  events.wake_at(next_check_);
}

// Returns whether it has said anything.
bool LinePlace::listen_to_leader() {
  bool has_heard = false;
  while (leader_) {
    const auto message = receive_message(leader_.get());
    if (message && message->empty()) break;
    has_heard = true;
    if (message) {
      const std::size_t behind = static_cast<unsigned char>(message->front()) + 1;
      position_ = std::min(behind, front);
      if (behind <= front) pause_ = 2;
    } else if (position_ == 1) {
      leader_.close();
      position_ = 0;
    } else {
      find_leader();
    }
  }
  return has_heard;
}

// Returns whether it has restored the entry.
bool LinePlace::check() {
  const Instant now = Clock::now();
  next_check_ = position_ < front ? whole_seconds_on(1) : now + (pause_ * 1s);
  if (is_patient_)
    next_check_ = std::max(next_check_, now + std::min<Clock::duration>(now - start_, 30s));
  const bool was_removed = entry_.was_removed();
  if (was_removed) own_part().restore(entry_);
  entry_.touch();
  if (leader_ && !can_lead(leader_)) find_leader();
  return was_removed;
}

void LinePlace::tell(const Fd& follower) const {
  const auto position = static_cast<unsigned char>(position_);
  send(follower.get(), &position, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void LinePlace::poll() {
  const std::size_t before = position_;
  bool has_restored = false;
  try {
    if (listen_to_leader() || Clock::now() >= next_check_) has_restored = check();
  } catch (const Error&) {
    // The folder cannot be written just now. The next check tries again.
    next_check_ = Clock::now() + 1s;
  }
  // A cleaner that took our entry has likely taken the next one too, and any word makes it check.
  if (position_ != before || has_restored)
    std::ranges::for_each(followers_, [&](const Fd& follower) { tell(follower); });
  while (Fd follower{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    if (peer_of(follower).uid != geteuid()) continue;
    std::erase_if(followers_, [](const Fd& old) { return !receive_message(old.get()); });
    tell(followers_.emplace_back(std::move(follower)));
  }
}

}  // namespace inspan

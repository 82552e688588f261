#include "comm/store_transport.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <thread>

#include "base/error.h"
#include "transport/members.h"
#include "transport/message_transport.h"

namespace inspan {
namespace {

// The store refuses a value over 8 MiB.
constexpr std::size_t longest_value = 4 << 20;
// Counted rather than timed, so that a pause of our own is not held against a peer.
constexpr int beats_until_dead = 10;

// One process's place at the store. The store does not tell who is connected, so each rank keeps a
// counter rising, and makes it negative when it leaves.
class Heartbeat {
 public:
  Heartbeat(c10::intrusive_ptr<c10d::Store> shared, int rank, int ranks, Clock::duration patience)
      : store(std::move(shared)),
        timeout(patience),
        rank_(rank),
        ranks_(ranks),
        beat_(std::min<Clock::duration>(30s, patience / 3) / beats_until_dead),
        heart_([this](const std::stop_token& stop) { beat(stop); }) {}
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  ~Heartbeat() {
    heart_ = {};
    try {
      store->set(pulse_of(rank_), "-1");
      // The store ends with rank 0, and the others may not have read all their messages.
      const Instant limit = Clock::now() + (std::uncaught_exceptions() > 0 ? 1s : timeout);
      for (int peer = 1; rank_ == 0 && peer < ranks_; ++peer)
        await(peer, limit, [] { return false; });
    } catch (const std::exception&) {
      return;  // with the store gone, nobody is left to tell
    }
  }

  enum class Outcome : std::uint8_t { done, left, died, late };

  template <typename Condition>
  Outcome await(int peer, Instant limit, const Condition& is_done) const {
    const Instant start = Clock::now();
    Instant next_look = start + 10ms;
    Instant next_beat = start;
    std::int64_t last = 0;
    for (int misses = 0; !is_done();) {
      const Instant now = Clock::now();
      if (now > limit) return Outcome::late;
      if (now > next_look) {
        next_look = now + 10ms;
        const std::int64_t pulse = store->add(pulse_of(peer), 0);
        if (pulse < 0) return is_done() ? Outcome::done : Outcome::left;
        if (std::exchange(last, pulse) != pulse) misses = 0;
        if (now > next_beat && ++misses > beats_until_dead) return Outcome::died;
        if (now > next_beat) next_beat = now + beat_;
      }
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / 8, 10ms));
    }
    return Outcome::done;
  }

  c10::intrusive_ptr<c10d::Store> store;
  Clock::duration timeout;

 private:
  static std::string pulse_of(int rank) { return fmt::format("pulse{}", rank); }

  void beat(const std::stop_token& stop) const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    try {
      while (!stop.stop_requested()) {
        store->add(pulse_of(rank_), 1);
        std::condition_variable_any().wait_for(lock, stop, beat_, [] { return false; });
      }
    } catch (const std::exception&) {
      return;  // the next collective finds the store gone too
    }
  }

  int rank_;
  int ranks_;
  Clock::duration beat_;
  std::jthread heart_;
};

class StoreTransport final : public MessageTransport {
 public:
  StoreTransport(std::shared_ptr<Heartbeat> presence, std::string group, int own_rank,
                 std::vector<int> names)
      : MessageTransport(own_rank, std::move(names)),
        presence_(std::move(presence)),
        group_(std::move(group)) {}

  std::string_view name() const override { return "TCPStore"; }

  void broadcast(Buffer data, int root) override {
    if (root != rank()) post_receive({data, root}, Channel::collective);
    for (int step = 1; root == rank() && step < size(); ++step)
      post_send({data, (root + step) % size()}, Channel::collective);
    finish("broadcast");
  }

  void barrier() override {
    for (int step = 1; step < size(); ++step) {
      post_send({{}, (rank() + step) % size()}, Channel::collective);
      post_receive({{}, (rank() + step) % size()}, Channel::collective);
    }
    finish("barrier");
  }

  std::unique_ptr<Transport> split(const std::vector<int>& members) override {
    const auto group = fmt::format("{}{}.{}/", group_, splits_++, members.front());
    if (members.size() == 1) return nullptr;
    return std::make_unique<StoreTransport>(presence_, group, rank_among(members, rank()),
                                            names_of(members));
  }

  void abort(std::string_view /*reason*/) override { is_broken_ = true; }

 private:
  struct Piece {
    std::string key;
    std::span<std::byte> bytes;
    int peer;
  };

  // The last piece is never full, so that messages of different lengths always differ in one.
  void cut(const Message& message, Channel channel, int from, int to, std::vector<Piece>& pieces) {
    const auto route = fmt::format("{}{}>{}:{}", group_, from, to, static_cast<int>(channel));
    const std::span whole(message.buffer.data, message.buffer.bytes());
    for (std::size_t done = 0; done <= whole.size(); done += longest_value) {
      pieces.push_back({fmt::format("{}:{}", route, counts_[{route, &pieces == &outgoing_}]++),
                        whole.subspan(done, std::min(longest_value, whole.size() - done)),
                        name_of_member(message.peer)});
    }
  }

  void post_send(const Message& message, Channel channel) override {
    cut(message, channel, rank(), message.peer, outgoing_);
  }

  void post_receive(const Message& message, Channel channel) override {
    cut(message, channel, message.peer, rank(), incoming_);
  }

  void finish(std::string_view action) override {
    const auto outgoing = std::exchange(outgoing_, {});
    const auto incoming = std::exchange(incoming_, {});
    if (is_broken_) throw Error("the world cannot be used after an earlier call has failed");
    try {
      for (const auto& piece : outgoing) {
        const auto* bytes = reinterpret_cast<const std::uint8_t*>(piece.bytes.data());
        presence_->store->set(piece.key, std::vector(bytes, bytes + piece.bytes.size()));
      }
      const Instant limit = Clock::now() + presence_->timeout;
      for (const auto& piece : incoming) take(piece, limit, action);
    } catch (const c10::DistError&) {
      is_broken_ = true;
      throw Error("lost a peer: rank 0 ended, or its host went, during rank {}'s {}",
                  name_of_member(rank()), action);
    } catch (const Error&) {
      is_broken_ = true;
      throw;
    }
  }

  void take(const Piece& piece, Instant limit, std::string_view action) const {
    c10d::Store& store = *presence_->store;
    const int own = name_of_member(rank());
    const auto outcome =
        presence_->await(piece.peer, limit, [&] { return is_broken_ || store.check({piece.key}); });
    if (is_broken_) throw Error("rank {} gave up its {}", own, action);
    if (outcome == Heartbeat::Outcome::late) {
      throw Error("rank {} waited {} for rank {} in {}", own, format_duration(presence_->timeout),
                  piece.peer, action);
    }
    if (outcome != Heartbeat::Outcome::done) {
      throw Error("lost a peer: rank {} {} while rank {} waited for it in {}", piece.peer,
                  outcome == Heartbeat::Outcome::left ? "left" : "fell silent", own, action);
    }
    const auto value = store.get(piece.key);
    store.deleteKey(piece.key);
    if (value.size() != piece.bytes.size()) {
      throw Error("rank {} made another call, or one of another size, than rank {}'s {}",
                  piece.peer, own, action);
    }
    std::ranges::copy(std::as_bytes(std::span(value)), piece.bytes.begin());
  }

  std::shared_ptr<Heartbeat> presence_;
  std::string group_;
  int splits_ = 0;
  std::map<std::pair<std::string, bool>, std::int64_t> counts_;  // by route, and whether we send
  std::vector<Piece> outgoing_;
  std::vector<Piece> incoming_;
  std::atomic<bool> is_broken_ = false;
};

}  // namespace

std::unique_ptr<Transport> join_through_store(c10::intrusive_ptr<c10d::Store> store, int rank,
                                              int ranks, Clock::duration timeout) {
  return std::make_unique<StoreTransport>(
      std::make_shared<Heartbeat>(std::move(store), rank, ranks, timeout), "", rank,
      all_ranks(ranks));
}

void await_all_ranks(c10d::Store& store, int rank, int size, std::chrono::milliseconds timeout) {
  std::vector<std::string> keys;
  for (int peer = 0; peer < size; ++peer) keys.push_back(fmt::format("joined{}", peer));
  store.set(keys[rank], "yes");
  try {
    store.wait(keys, timeout);
  } catch (const c10::Error&) {
    for (int peer = 0; peer < size; ++peer) {
      if (!store.check({keys[peer]}))
        throw Error("rank {} has not joined rank {} within {}", peer, rank,
                    format_duration(timeout));
    }
  }
}

}  // namespace inspan

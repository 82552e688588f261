#include "transport/point_to_point.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

namespace inspan {
namespace {

// So that the receiver starts on a long message while the sender is still at it.
constexpr std::size_t longest_copy = 128 << 10;

// One end of a message: its label, and then its bytes.
class Transfer {
 public:
  Transfer(SegmentGroup& group, const Message& message, Call::Kind kind)
      : group_(group),
        message_(message),
        call_{.count = message.buffer.count, .kind = kind, .type = message.buffer.type},
        label_(call_),
        ring_(is_sender() ? group.segment().ring(group.rank(), message.peer)
                          : group.segment().ring(message.peer, group.rank())) {}

  const Call& call() const { return call_; }
  bool is_done() const { return done_ == sizeof label_ + message_.buffer.bytes(); }
  bool can_advance() const { return !is_done() && room() > 0; }
  bool waits_for(int rank) const { return rank == message_.peer && !is_done() && room() == 0; }

  void advance() {
    if (!can_advance()) return;
    if (done_ < sizeof label_) {
      move(reinterpret_cast<std::byte*>(&label_) + done_, sizeof label_ - done_);
      if (done_ < sizeof label_) return;
      check_label();
    }
    const std::size_t start = done_ - sizeof label_;
    move(message_.buffer.data + start, message_.buffer.bytes() - start);
  }

 private:
  bool is_sender() const { return call_.kind == Call::Kind::send; }

  std::size_t room() const {
    const std::size_t held = ring_.written - ring_.read;
    return is_sender() ? Segment::ring_bytes - held : held;
  }

  void move(std::byte* own, std::size_t wanted) {
    auto& count = is_sender() ? ring_.written : ring_.read;
    const std::size_t at = count % Segment::ring_bytes;
    const std::size_t bytes = std::min({wanted, room(), Segment::ring_bytes - at, longest_copy});
    if (bytes == 0) return;
    std::byte* shared = &ring_.bytes[at];
    std::memcpy(is_sender() ? shared : own, is_sender() ? own : shared, bytes);
    count += bytes;
    done_ += bytes;
    group_.wake(message_.peer);
  }

  void check_label() const {
    if (label_.count == call_.count && label_.type == call_.type) return;
    group_.fail(fmt::format("rank {} called {}, but rank {} called {}", group_.name(message_.peer),
                            describe_call(label_), group_.name(group_.rank()),
                            describe_call(call_)));
  }

  SegmentGroup& group_;
  Message message_;
  Call call_;
  Call label_;  // the sender's call
  Segment::Ring& ring_;
  std::size_t done_ = 0;
};

}  // namespace

void send_and_receive(SegmentGroup& group, const std::optional<Message>& outgoing,
                      const std::optional<Message>& incoming) {
  group.throw_if_failed();
  std::vector<Transfer> transfers;
  if (outgoing) transfers.emplace_back(group, *outgoing, Call::Kind::send);
  if (incoming) transfers.emplace_back(group, *incoming, Call::Kind::receive);
  while (true) {
    for (auto& transfer : transfers) transfer.advance();
    const auto pending = std::ranges::find(transfers, false, &Transfer::is_done);
    if (pending == transfers.end()) return;
    group.wait(
        pending->call(), [&] { return std::ranges::any_of(transfers, &Transfer::can_advance); },
        [&](int rank) {
          return std::ranges::any_of(transfers, [&](const auto& t) { return t.waits_for(rank); });
        });
  }
}

}  // namespace inspan

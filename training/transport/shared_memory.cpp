#include "transport/shared_memory.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "transport/members.h"
#include "transport/point_to_point.h"
#include "transport/segment_group.h"

namespace inspan {
namespace {

// Up to here, one meeting saves more than sharing out the work would.
constexpr std::size_t largest_direct_reduction = 16 << 10;

// Calls `work` with the offset and the size of each piece, and once even if there are no bytes.
template <typename Work>
void in_pieces(std::size_t bytes, std::size_t piece, Work work) {
  std::size_t start = 0;
  do {
    work(start, std::min(piece, bytes - start));
    start += piece;
  } while (start < bytes);
}

void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes > 0 && to != from) std::memcpy(to, from, bytes);
}

class SharedMemory final : public Transport {
 public:
  SharedMemory(SegmentRendezvous rendezvous, std::string name, int rank,
               const std::vector<int>& names, Clock::duration timeout)
      : rendezvous_(std::move(rendezvous)),
        name_(std::move(name)),
        timeout_(timeout),
        group_(rendezvous_(name_, rank, static_cast<int>(names.size())), rank, names, timeout),
        sources_(names.size()) {}

  std::string_view name() const override { return "shared memory"; }

  void all_reduce(Buffer data, Reduce op) override {
    const Call call{
        .count = data.count, .kind = Call::Kind::all_reduce, .type = data.type, .op = op};
    group_.throw_if_failed();
    if (data.bytes() <= largest_direct_reduction) return reduce_everywhere(data, call);
    in_pieces(data.bytes(), portion() * group_.size(), [&](std::size_t start, std::size_t bytes) {
      reduce_in_shares(data.data + start, bytes, call);
    });
  }

  void broadcast(Buffer data, int root) override {
    const Call call{.count = data.count,
                    .peer = group_.name(root),
                    .kind = Call::Kind::broadcast,
                    .type = data.type};
    group_.throw_if_failed();
    in_pieces(data.bytes(), Segment::slot_bytes, [&](std::size_t start, std::size_t bytes) {
      std::byte* shared = slot(root, turn_++);
      if (group_.rank() == root) copy_bytes(shared, data.data + start, bytes);
      group_.meet(call);
      if (group_.rank() != root) copy_bytes(data.data + start, shared, bytes);
    });
  }

  void all_gather(Buffer part, std::byte* all) override {
    const Call call{.count = part.count, .kind = Call::Kind::all_gather, .type = part.type};
    group_.throw_if_failed();
    in_pieces(part.bytes(), Segment::slot_bytes, [&](std::size_t start, std::size_t bytes) {
      const auto turn = turn_++;
      copy_bytes(slot(group_.rank(), turn), part.data + start, bytes);
      group_.meet(call);
      for (int peer = 0; peer < group_.size(); ++peer)
        copy_bytes(all + (peer * part.bytes()) + start, slot(peer, turn), bytes);
    });
  }

  void reduce_scatter(const std::byte* all, Buffer part, Reduce op) override {
    const Call call{
        .count = part.count, .kind = Call::Kind::reduce_scatter, .type = part.type, .op = op};
    const int rank = group_.rank();
    group_.throw_if_failed();
    in_pieces(part.bytes(), portion(), [&](std::size_t start, std::size_t bytes) {
      const auto turn = turn_++;
      for (int peer = 0; peer < group_.size(); ++peer) {
        const std::byte* input = all + (peer * part.bytes()) + start;
        if (peer != rank) copy_bytes(slot(rank, turn) + (peer * portion()), input, bytes);
        sources_[peer] = peer == rank ? input : slot(peer, turn) + (rank * portion());
      }
      group_.meet(call);
      combine_elements(sources_, part.data + start, nullptr, bytes / size_of(part.type), part.type,
                       op);
    });
  }

  void exchange(std::optional<Message> outgoing, std::optional<Message> incoming) override {
    send_and_receive(group_, outgoing, incoming);
  }

  void barrier() override { group_.meet({}); }

  std::unique_ptr<Transport> split(const std::vector<int>& members) override {
    const std::string name = fmt::format("{}/{}.{}", name_, splits_++, members.front());
    if (members.size() == 1) return nullptr;
    std::vector<int> names;
    for (const int member : members) names.push_back(group_.name(member));
    const auto rank = rank_among(members, group_.rank());
    return std::make_unique<SharedMemory>(rendezvous_, name, rank, names, timeout_);
  }

  void abort(std::string_view reason) override { group_.announce_failure(reason); }

 private:
  std::byte* slot(int rank, std::uint64_t turn) const { return group_.segment().slot(rank, turn); }

  // Of a slot, for each rank.
  std::size_t portion() const {
    return Segment::slot_bytes / group_.size() / Segment::line * Segment::line;
  }

  void reduce_everywhere(Buffer data, const Call& call) {
    const auto turn = turn_++;
    copy_bytes(slot(group_.rank(), turn), data.data, data.bytes());
    group_.meet(call);
    for (int peer = 0; peer < group_.size(); ++peer)
      sources_[peer] = peer == group_.rank() ? data.data : slot(peer, turn);
    combine_elements(sources_, data.data, nullptr, data.count, call.type, call.op);
  }

  // Each rank reduces one share, and leaves the result in place of the next rank's input. Those
  // cache lines have just come to it, so they cross between cores no more often than they must.
  void reduce_in_shares(std::byte* data, std::size_t bytes, const Call& call) {
    const int rank = group_.rank();
    const int size = group_.size();
    const std::size_t share = (((bytes - 1) / size / Segment::line) + 1) * Segment::line;
    const auto start_of = [&](int owner) { return std::min(owner * share, bytes); };
    const auto bytes_of = [&](int owner) { return start_of(owner + 1) - start_of(owner); };
    const auto turn = turn_++;
    const auto result_of = [&](int owner) {
      return slot((owner + 1) % size, turn) + start_of(owner);
    };
    for (int peer = 0; peer < size; ++peer) {
      if (peer != rank)
        copy_bytes(slot(rank, turn) + start_of(peer), data + start_of(peer), bytes_of(peer));
      sources_[peer] = (peer == rank ? data : slot(peer, turn)) + start_of(rank);
    }
    group_.meet(call);
    combine_elements(sources_, data + start_of(rank), result_of(rank),
                     bytes_of(rank) / size_of(call.type), call.type, call.op);
    group_.meet(call);
    for (int peer = 0; peer < size; ++peer) {
      if (peer != rank) copy_bytes(data + start_of(peer), result_of(peer), bytes_of(peer));
    }
  }

  SegmentRendezvous rendezvous_;
  std::string name_;
  Clock::duration timeout_;
  SegmentGroup group_;
  std::vector<const std::byte*> sources_;
  std::uint64_t turn_ = 0;  // a turn fills slots, and then holds at least one meeting
  int splits_ = 0;
};

}  // namespace

std::unique_ptr<Transport> share_memory(SegmentRendezvous rendezvous, const std::string& name,
                                        int rank, int ranks, Clock::duration timeout) {
  return std::make_unique<SharedMemory>(std::move(rendezvous), name, rank, all_ranks(ranks),
                                        timeout);
}

}  // namespace inspan

#pragma once

#include <cstdint>
#include <functional>

#include "transport/transport.h"

namespace inspan {

// Collectives made of messages between pairs of ranks. The carrier only moves bytes, and we reduce
// them: MPI has no 16-bit types, and its order of summing depends on the size of the message, so
// that a resumed run would end with other bits.
class MessageTransport : public Transport {
 public:
  void all_reduce(Buffer data, Reduce op) override;
  void all_gather(Buffer part, std::byte* all) override;
  void reduce_scatter(const std::byte* all, Buffer part, Reduce op) override;
  void exchange(std::optional<Message> outgoing, std::optional<Message> incoming) override;

 protected:
  // Messages from one rank to another keep their order within a channel.
  enum class Channel : std::uint8_t { collective, point_to_point };

  // `names` has each member's rank in the first world, for errors.
  MessageTransport(int own_rank, std::vector<int> names);

  // Neither waits for the peer.
  virtual void post_send(const Message& message, Channel channel) = 0;
  virtual void post_receive(const Message& message, Channel channel) = 0;
  // Waits for all that has been posted.
  virtual void finish(std::string_view action) = 0;

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(names_.size()); }
  int name_of_member(int member) const { return names_[member]; }
  std::vector<int> names_of(const std::vector<int>& members) const;

 private:
  using Shares = std::function<Buffer(int owner)>;

  // Reduces all ranks' `share(rank_)` into `out`.
  void reduce_shares(const Shares& share, std::byte* out, Reduce op, std::string_view action);
  void spread_shares(const Shares& share, std::string_view action);

  int rank_;
  std::vector<int> names_;
  std::vector<std::byte> inbox_;
};

}  // namespace inspan

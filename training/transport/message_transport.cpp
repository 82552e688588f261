#include "transport/message_transport.h"

#include <algorithm>

namespace inspan {
namespace {

// Bounds the memory for what arrives to be reduced.
constexpr std::size_t longest_reduction = 32 << 20;

}  // namespace

MessageTransport::MessageTransport(int own_rank, std::vector<int> names)
    : rank_(own_rank), names_(std::move(names)) {}

std::vector<int> MessageTransport::names_of(const std::vector<int>& members) const {
  std::vector<int> names;
  for (const int member : members) names.push_back(names_[member]);
  return names;
}

void MessageTransport::all_reduce(Buffer data, Reduce op) {
  const std::size_t width = size_of(data.type);
  for (std::size_t done = 0; done < data.bytes(); done += longest_reduction) {
    const std::size_t count = std::min(longest_reduction, data.bytes() - done) / width;
    const auto share = [&](int owner) {
      const std::size_t start = count * owner / size();
      return Buffer{data.data + done + (start * width), (count * (owner + 1) / size()) - start,
                    data.type};
    };
    reduce_shares(share, share(rank_).data, op, "all_reduce");
    spread_shares(share, "all_reduce");
  }
}

void MessageTransport::all_gather(Buffer part, std::byte* all) {
  const auto share = [&](int owner) {
    return Buffer{all + (owner * part.bytes()), part.count, part.type};
  };
  std::copy_n(part.data, part.bytes(), share(rank_).data);
  spread_shares(share, "all_gather");
}

void MessageTransport::reduce_scatter(const std::byte* all, Buffer part, Reduce op) {
  const auto share = [&](int owner) {
    return Buffer{const_cast<std::byte*>(all) + (owner * part.bytes()), part.count, part.type};
  };
  reduce_shares(share, part.data, op, "reduce_scatter");
}

void MessageTransport::exchange(std::optional<Message> outgoing, std::optional<Message> incoming) {
  if (incoming) post_receive(*incoming, Channel::point_to_point);
  if (outgoing) post_send(*outgoing, Channel::point_to_point);
  finish(incoming ? "receive" : "send");
}

void MessageTransport::reduce_shares(const Shares& share, std::byte* out, Reduce op,
                                     std::string_view action) {
  const Buffer own = share(rank_);
  inbox_.resize(std::max(inbox_.size(), own.bytes() * size()));
  std::vector<const std::byte*> sources(size(), own.data);
  for (int step = 1; step < size(); ++step) {
    const int peer = (rank_ + step) % size();
    const Buffer arriving{inbox_.data() + (peer * own.bytes()), own.count, own.type};
    sources[peer] = arriving.data;
    post_receive({arriving, peer}, Channel::collective);
    post_send({share(peer), peer}, Channel::collective);
  }
  finish(action);
  combine_elements(sources, out, nullptr, own.count, own.type, op);
}

void MessageTransport::spread_shares(const Shares& share, std::string_view action) {
  for (int step = 1; step < size(); ++step) {
    const int peer = (rank_ + step) % size();
    post_receive({share(peer), peer}, Channel::collective);
    post_send({share(rank_), peer}, Channel::collective);
  }
  finish(action);
}

}  // namespace inspan

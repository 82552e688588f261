#include "jobs/keeper/node_watch.h"

#include <algorithm>

#include <fmt/format.h>

namespace inspan {
namespace {

// Counted rather than timed, so that a pause of our own is not held against a peer.
constexpr int misses_until_dead = 8;

}  // namespace

NodeWatch::NodeWatch(Rendezvous rendezvous, const Limits& limits)
    : rendezvous_(std::move(rendezvous)),
      limits_(limits),
      joined_(rendezvous_.cluster.nodes == 1),
      next_look_(joined_ ? never : start_) {}

std::optional<std::string> NodeWatch::look_if_due() {
  const Instant now = Clock::now();
  if (now < next_look_) return std::nullopt;
  const auto addresses = connected_hosts(rendezvous_.cluster.port, rendezvous_.cluster.node == 0);
  if (!addresses || (joined_ && limits_.node == 0s)) {
    joined_ = true;
    next_look_ = never;
    return std::nullopt;
  }
  if (!joined_) {
    next_look_ = now + 250ms;
    if (auto reason = check_joining(addresses->size()); !joined_) return reason;
  }
  next_look_ = now + limits_.node / misses_until_dead;
  return limits_.node == 0s ? std::nullopt : check_alive(*addresses);
}

std::optional<std::string> NodeWatch::check_joining(std::size_t connections) {
  const Cluster& cluster = rendezvous_.cluster;
  const std::size_t expected = cluster.node == 0 ? rendezvous_.world_size() : 1;
  joined_ = connections >= expected;
  if (joined_ || limits_.join == 0s || Clock::now() < start_ + limits_.join) return std::nullopt;
  const std::string place = fmt::format("{}:{}", cluster.address, cluster.port);
  return fmt::format(
      "{} within the --join-timeout of {}\n"
      "start the same command on all {} nodes, and check that they can reach that port",
      cluster.node == 0
          ? fmt::format("only {} of {} ranks joined at {}", connections, expected, place)
          : "node 0 did not answer at " + place,
      format_duration(limits_.join), cluster.nodes);
}

std::optional<std::string> NodeWatch::check_alive(const std::vector<std::string>& addresses) {
  // A node that has done its part and closed its connections may be switched off.
  std::erase_if(peers_,
                [&](const auto& peer) { return std::ranges::count(addresses, peer.first) == 0; });
  for (const auto& address : addresses) peers_.try_emplace(address);
  for (auto& [address, peer] : peers_) {
    if (peer.ping && peer.ping->was_answered()) {
      peer.misses = 0;
    } else if (peer.misses && ++*peer.misses >= misses_until_dead) {
      return fmt::format(
          "the node at {} has not answered for {} (--node-timeout): it is down, or the network is",
          address, format_duration(limits_.node));
    }
    peer.ping.emplace(address);
  }
  return std::nullopt;
}

}  // namespace inspan

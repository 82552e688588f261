#include "machine/lease/queue_order.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/json.h"

namespace inspan {
namespace {

constexpr const char* turn_file = "turn";
// Times are posted as doubles, which are good to a microsecond.
constexpr auto next_place = 10us;

std::optional<Turn> read_turn(const LeaseFolder& folder, uid_t user) try {
  const auto part = folder.part_of(queue_part, user);
  const auto text = part ? part->read(turn_file, kibibyte) : std::nullopt;
  if (!text) return std::nullopt;
  const Json json = parse_json(*text);
  return Turn{count_in(json, "rank").value_or(0), from_unix_seconds(json.at("time"))};
} catch (const Json::exception&) {
  return std::nullopt;
}

std::vector<Ticket> posted_tickets(const LeaseFolder& folder) {
  std::vector<Ticket> queue;
  for (const auto& posted : folder.locked_records(ticket_prefix)) {
    auto ticket = parse_ticket(posted);
    if (!ticket) continue;
    // A waiter touches its ticket every second. This also catches one that is frozen, or
    // that we cannot see because it is in a container.
    ticket->stopped = posted.untouched_for > 10s || is_suspended(*ticket);
    queue.push_back(std::move(*ticket));
  }
  return queue;
}

void order_by_turns(std::vector<Ticket>& queue, const LeaseFolder& folder) {
  std::set<uid_t> users;
  std::map<uid_t, Turn> turns;
  for (const Ticket& ticket : queue) {
    if (!users.insert(ticket.owner).second) continue;
    if (const auto turn = read_turn(folder, ticket.owner)) turns[ticket.owner] = *turn;
  }
  put_in_order(queue, turns);
}

}  // namespace

void put_in_order(std::vector<Ticket>& queue, const std::map<uid_t, Turn>& turns) {
  std::ranges::sort(queue, {}, [](const Ticket& t) { return std::tie(t.owner, t.rank, t.id); });
  const Ticket* before = nullptr;
  for (Ticket& ticket : queue) {
    if (!ticket.rank) continue;
    const auto turn = turns.find(ticket.owner);
    if (turn != turns.end() && turn->second.rank < *ticket.rank)
      ticket.place = std::max(ticket.place, turn->second.time);
    if (before != nullptr && before->owner == ticket.owner)
      ticket.place = std::max(ticket.place, before->place + next_place);
    before = &ticket;
  }
  std::ranges::sort(queue, {}, [](const Ticket& t) { return std::tie(t.place, t.id); });
}

std::vector<Ticket> in_rounds(std::vector<Ticket> queue) {
  // For each user: where the first ticket stands, and how many there have been.
  std::map<uid_t, std::pair<std::size_t, std::size_t>> users;
  std::map<std::pair<std::size_t, std::size_t>, Ticket*> order;
  for (Ticket& ticket : queue) {
    const std::size_t at = order.size();
    // Those of release 0.1.0 never move back.
    if (!ticket.rank) {
      order[{0, at}] = &ticket;
      continue;
    }
    auto& [first_at, count] = users.try_emplace(ticket.owner, at, 0).first->second;
    order[{count++, first_at}] = &ticket;
  }
  std::vector<Ticket> rounds;
  for (const auto& [key, ticket] : order) rounds.push_back(std::move(*ticket));
  return rounds;
}

void note_turn(const LeaseFolder& folder, const Turn& turn) try {
  // At one width and in place, since replacing a file can cost a write to the disk.
  const std::string text =
      dump_json({{"version", 1}, {"rank", turn.rank}, {"time", to_unix_seconds(turn.time)}});
  write_all(folder.own_part(queue_part).open_to_write(turn_file, 0).get(),
            fmt::format("{:<99}\n", text));
} catch (const Error&) {
  return;  // the queue is then first come, first served
}

std::vector<Ticket> read_queue(const LeaseFolder& folder) {
  std::vector<Ticket> queue = posted_tickets(folder);
  order_by_turns(queue, folder);
  return queue;
}

std::vector<Ticket> read_whole_queue(const LeaseFolder& folder) {
  std::vector<Ticket> queue = posted_tickets(folder);
  std::set<std::pair<uid_t, std::optional<Rank>>> known;
  for (const Ticket& ticket : queue) known.emplace(ticket.owner, ticket.rank);
  for (const uid_t user : folder.users_with(queue_part)) {
    const auto part = folder.part_of(queue_part, user);
    if (!part) continue;
    for (const auto& posted : part->locked_records(device_line_prefix)) {
      auto ticket = parse_ticket(posted);
      if (!ticket || known.contains({ticket->owner, ticket->rank})) continue;
      ticket->stopped = is_suspended(*ticket);
      queue.push_back(std::move(*ticket));
    }
  }
  order_by_turns(queue, folder);
  return in_rounds(std::move(queue));
}

WallTime time_after(std::span<const Ticket> queue, WallTime now) {
  // No clock is further off, but a damaged ticket may be.
  const WallTime believable = now + std::chrono::years(50);
  for (const Ticket& ticket : queue) {
    if (ticket.place >= now && ticket.place < believable) now = ticket.place + next_place;
  }
  return now;
}

}  // namespace inspan

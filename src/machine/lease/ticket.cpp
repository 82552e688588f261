#include "machine/lease/ticket.h"

#include <algorithm>

#include "base/json.h"
#include "base/terminal_text.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

constexpr std::string_view ticket_prefix = "wait-";

bool is_stopped(const Ticket& ticket, Seconds untouched_for) {
  const auto process = read_process_stat(ticket.pid);
  if (process && process->start_ticks == ticket.start_ticks && process->state == 'T') return true;
  // A waiter touches its ticket every second. This catches one that is frozen, or that we cannot
  // see because it is in a container.
  return untouched_for > 10s;
}

}  // namespace

LockedRecord post_ticket(const LeaseFolder& folder, const Ticket& ticket) {
  return folder.post(std::string(ticket_prefix) + ticket.id,
                     dump_json({{"version", 1},
                                {"pid", ticket.pid},
                                {"start_ticks", ticket.start_ticks},
                                {"since", to_unix_seconds(ticket.since)},
                                {"count", ticket.demand.count},
                                {"min_memory", ticket.demand.min_memory},
                                {"allow_busy", ticket.demand.allow_busy},
                                {"devices", ticket.pool},
                                {"command", shorten(ticket.command, 1000)}}));
}

std::optional<Ticket> parse_ticket(const PostedText& posted) {
  const Json json = parse_json(posted.text);
  try {
    for (const char* key : {"pid", "start_ticks", "count", "min_memory"}) {
      if (!json.at(key).is_number_unsigned()) return std::nullopt;
    }
    return Ticket{.id = posted.name.substr(ticket_prefix.size()),
                  .owner = posted.owner,
                  .pid = json.at("pid"),
                  .start_ticks = json.at("start_ticks"),
                  .since = from_unix_seconds(json.at("since")),
                  .demand = {json.at("count"), json.at("min_memory"), json.at("allow_busy")},
                  .pool = json.at("devices"),
                  .command = printable(json.at("command").get<std::string>())};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::vector<Ticket> read_queue(const LeaseFolder& folder) {
  std::vector<Ticket> queue;
  for (const auto& posted : folder.locked_records(ticket_prefix)) {
    if (auto ticket = parse_ticket(posted)) {
      ticket->stopped = is_stopped(*ticket, posted.untouched_for);
      queue.push_back(std::move(*ticket));
    }
  }
  std::ranges::sort(queue, {}, [](const Ticket& t) { return std::tie(t.since, t.id); });
  return queue;
}

WallTime time_after(std::span<const Ticket> queue, WallTime now) {
  // No clock is further off, but a damaged ticket may be.
  const WallTime believable = now + std::chrono::years(50);
  for (const Ticket& ticket : queue) {
    if (ticket.since >= now && ticket.since < believable) now = ticket.since + 10us;
  }
  return now;
}

}  // namespace inspan

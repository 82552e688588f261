#include "machine/lease/ticket.h"

#include "base/json.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

Json ticket_as_json(const Ticket& ticket) {
  return {{"version", 1},
          {"pid", ticket.pid},
          {"start_ticks", ticket.start_ticks},
          {"since", to_unix_seconds(ticket.place)},
          {"count", ticket.demand.count},
          {"min_memory", ticket.demand.min_memory},
          {"allow_busy", ticket.demand.allow_busy},
          {"devices", ticket.pool},
          {"command", shorten(ticket.command, 1000)},
          {"share", ticket.demand.share},
          {"joined", to_unix_seconds(ticket.since)},
          {"rank", or_null(ticket.rank)},
          {"line", ticket.line}};
}

}  // namespace

std::string describe(const Demand& demand, std::string_view noun) {
  return (demand.share > 0 ? format_bytes(demand.share) + " of " : "") +
         count_of(demand.count, noun);
}

Rank rank_now() {
  return Clock::now().time_since_epoch() / 1ns;
}

std::string to_text(const Ticket& ticket) {
  return dump_json(ticket_as_json(ticket));
}

LockedRecord post_ticket(const LeaseFolder& folder, const Ticket& ticket) {
  return folder.post(std::string(ticket_prefix) + ticket.id, to_text(ticket));
}

LockedRecord post_share_marker(const LeaseFolder& folder, const Ticket& ticket) {
  Json marker = ticket_as_json(ticket);
  marker["marks_share"] = true;
  return folder.post(std::string(ticket_prefix) + ticket.id, dump_json(marker));
}

std::optional<Ticket> parse_ticket(const PostedText& posted) {
  const Json json = parse_json(posted.text);
  try {
    for (const char* key : {"pid", "start_ticks", "count", "min_memory"}) {
      if (!json.at(key).is_number_unsigned()) return std::nullopt;
    }
    if (json.contains("marks_share")) return std::nullopt;
    return Ticket{.id = posted.name.substr(posted.name.rfind('-') + 1),
                  .owner = posted.owner,
                  .pid = json.at("pid"),
                  .start_ticks = json.at("start_ticks"),
                  .since = from_unix_seconds(json.value("joined", json.at("since"))),
                  .demand = {json.at("count"), json.at("min_memory"), json.at("allow_busy"),
                             count_in(json, "share").value_or(0)},
                  .pool = json.at("devices"),
                  .command = printable(json.at("command").get<std::string>()),
                  .place = from_unix_seconds(json.at("since")),
                  .rank = count_in(json, "rank"),
                  .line = json.value("line", "")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool is_suspended(const Ticket& ticket) {
  const auto process = read_process_stat(ticket.pid);
  return process && process->start_ticks == ticket.start_ticks && process->state == 'T';
}

}  // namespace inspan

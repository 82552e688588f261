#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "jobs/diagnose/finding.h"
#include "machine/lease/queue_order.h"
#include "machine/lease/usage_log.h"
#include "machine/os/host.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

struct UsageFlags {
  Clock::duration since = std::chrono::days(7);
  bool cpu = false;
  bool json = false;
};

using UseByUser = std::vector<std::pair<uid_t, DeviceUse>>;

// The busiest user first.
UseByUser gather_use(DeviceKind kind, WallTime since) {
  const LeaseFolder folder(LeaseFolder::default_path(current_environment()));
  auto use = read_use(folder.path(), kind, since, print_warning);
  // A wait is logged when it ends. A search that holds devices does not count as waiting.
  std::set<pid_t> holders;
  for (const auto& lease : live_leases(folder)) holders.insert(lease.pid);
  for (const Ticket& ticket : read_whole_queue(folder)) {
    if (kind_of(ticket) != kind || holders.contains(ticket.pid)) continue;
    use[ticket.owner].waited +=
        std::max<Seconds>(WallClock::now() - std::max(since, ticket.since), 0s);
  }
  UseByUser sorted(use.begin(), use.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& each) { return each.second.held; });
  return sorted;
}

std::string use_table(const UseByUser& all, DeviceKind kind) {
  std::vector<Row> rows{
      {"USER", kind == DeviceKind::gpu ? "GPU HOURS" : "CORE HOURS", "BUSY", "WAITED"}};
  for (const auto& [user, use] : all) {
    rows.push_back({user_name(user), fmt::format("{:.2f}", use.held / 1h),
                    use.measured > 0s ? percent(use.busy / use.measured) : "-",
                    format_duration(use.waited)});
  }
  return join(render_table(std::move(rows)), "\n") + "\n";
}

std::string use_json(const UseByUser& all, DeviceKind kind, WallTime since) {
  Json users = Json::array();
  for (const auto& [user, use] : all) {
    users.push_back(
        {{"user", user_name(user)},
         {"gpu_hours", use.held / 1h},
         {"busy_percent",
          use.measured > 0s ? Json(std::round(1000 * (use.busy / use.measured)) / 10) : Json()},
         {"waited_hours", use.waited / 1h}});
  }
  return dump_json({{"since", format_local(since)},
                    {"device_kind", kind == DeviceKind::gpu ? "gpu" : "cpu"},
                    {"users", users}},
                   2) +
         "\n";
}

int show_usage(const UsageFlags& flags) {
  const DeviceKind kind = waiting_for_driver([&] { return Machine(flags.cpu).kind(); });
  const WallTime since = WallClock::now() - flags.since;
  const UseByUser all = gather_use(kind, since);
  print_result(flags.json ? use_json(all, kind, since) : use_table(all, kind));
  return 0;
}

}  // namespace

Subcommand add_usage(CLI::App& app) {
  auto flags = std::make_shared<UsageFlags>();
  auto* parser = app.add_subcommand(
      "usage", "Show each user's GPU hours, their load, and the time spent waiting");
  add_duration(
      *parser, "--since", [flags](auto time) { flags->since = time; },
      "How far to look back (default 7d)");
  parser->add_flag("--cpu", flags->cpu, "Count the CPU devices");
  parser->add_flag("--json", flags->json, "Print JSON");
  parser->footer("Example:\n  inspan usage --since 30d");
  return {.parser = parser, .run = [flags](const auto&) { return show_usage(*flags); }};
}

}  // namespace inspan

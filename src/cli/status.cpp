#include <unistd.h>

#include "cli/subcommand.h"
#include "view/console.h"
#include "view/status_view.h"

namespace inspan {
namespace {

struct StatusFlags {
  bool json = false;
  bool cpu = false;
};

int show_status(const StatusFlags& flags) {
  const Machine machine = Machine::detect(flags.cpu);
  const LeaseFolder folder(LeaseFolder::default_path(current_environment()));
  Status status{.kind = machine.kind(), .driver_version = machine.driver_version()};
  for (auto& state : survey(machine, folder, true)) {
    const Sensors sensors = machine.sensors(state.device);
    status.devices.push_back({std::move(state), sensors});
  }
  for (const auto& ticket : read_queue(folder)) {
    const auto is_wanted = [&](const Device& device) {
      return std::ranges::count(ticket.pool, device.uuid) > 0;
    };
    if (std::ranges::any_of(machine.devices(), is_wanted)) status.queue.push_back(ticket);
  }
  if (flags.json) {
    print_result(status_json(status));
    return 0;
  }
  if (status.kind == DeviceKind::cpu && !flags.cpu) {
    print_note("no NVIDIA driver is installed, so each CPU core is one device");
  }
  const auto terminal = terminal_size(STDOUT_FILENO);
  print_result(status_table(status, terminal ? terminal->columns : 0));
  return 0;
}

}  // namespace

Subcommand add_status(CLI::App& app) {
  auto flags = std::make_shared<StatusFlags>();
  auto* parser = app.add_subcommand("status", "Show each device, its processes and its lease");
  parser->add_flag("--json", flags->json, "Print JSON, with gpustat's keys");
  parser->add_flag("--cpu", flags->cpu, "Show the CPU devices");
  parser->footer("Example:\n  inspan status --json");
  return {.parser = parser, .run = [flags](const auto&) { return show_status(*flags); }};
}

}  // namespace inspan

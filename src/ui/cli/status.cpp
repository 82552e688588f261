#include <unistd.h>

#include "base/text.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/status_view.h"

namespace inspan {
namespace {

struct StatusFlags {
  bool json = false;
  bool cpu = false;
  std::optional<Clock::duration> watch;
};

std::string render(const Status& status, const StatusFlags& flags, bool is_first) {
  if (flags.json) return status_json(status, flags.watch ? -1 : 2);
  const auto terminal = terminal_size(STDOUT_FILENO);
  std::string table = status_table(status, terminal ? terminal->columns : 0);
  if (!flags.watch) return table;
  if (!terminal) return (is_first ? "" : "\n") + table;
  // Drawn over the last one, since clearing first would flicker.
  auto lines = split(table, '\n');
  lines.pop_back();
  const std::size_t room = std::max<std::size_t>(terminal->rows, 2) - 1;
  const std::string rest = fmt::format("and {} more lines", lines.size() + 1 - room);
  if (lines.size() > room) {
    lines.resize(room);
    lines.back() = rest;
  }
  std::string frame = "\x1b[H";
  for (const auto line : lines) frame += fmt::format("\x1b[2K{}\n", line);
  return frame + "\x1b[J";
}

int show_status(const StatusFlags& flags) {
  Machine machine = waiting_for_driver([&] { return Machine::detect(flags.cpu); });
  const LeaseFolder folder(LeaseFolder::default_path(current_environment()));
  if (machine.kind() == DeviceKind::cpu && !flags.cpu && !flags.json) {
    print_note("no NVIDIA driver is installed, so each CPU core is one device");
  }
  for (bool is_first = true;; is_first = false) {
    const Instant start = Clock::now();
    const Readings readings = waiting_for_driver([&] {
      if (!is_first) machine.rescan();
      return machine.read(SensorSet::all);
    });
    print_result(render(read_status(readings, folder), flags, is_first));
    if (!flags.watch || !pause_for_reader(start + *flags.watch - Clock::now())) return 0;
  }
}

}  // namespace

Subcommand add_status(CLI::App& app) {
  auto flags = std::make_shared<StatusFlags>();
  auto* parser = app.add_subcommand("status", "Show each device, its processes and its lease");
  parser->add_flag("--json", flags->json, "Print JSON, with gpustat's keys");
  parser->add_flag("--cpu", flags->cpu, "Show the CPU devices");
  const auto read_watch = [flags](const std::string& text) {
    flags->watch = text.empty() ? 1s : parse_seconds("--watch", text);
  };
  parser
      ->add_option_function<std::string>(
          "--watch", read_watch, "Repeat, every second by default; JSON then comes a line each")
      ->expected(0, 1)
      ->option_text("[SECONDS]");
  parser->footer("Examples:\n  inspan status --json\n  inspan status --watch 5");
  return {.parser = parser, .run = [flags](const auto&) { return show_status(*flags); }};
}

}  // namespace inspan

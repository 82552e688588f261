#include <unistd.h>

#include "base/text.h"
#include "machine/lease/queue_order.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/hosts_view.h"
#include "ui/text/status_view.h"

namespace inspan {
namespace {

struct StatusFlags {
  bool json = false;
  bool cpu = false;
  std::optional<Clock::duration> watch;
  std::optional<std::string> hosts;
};

std::size_t table_width() {
  return terminal_size(STDOUT_FILENO).value_or(TerminalSize{.columns = 0}).columns;
}

int json_indent(const StatusFlags& flags) {
  return flags.watch ? -1 : 2;
}

// As one of several, under --watch.
std::string frame_of(const std::string& table, const StatusFlags& flags, bool is_first) {
  const auto terminal = terminal_size(STDOUT_FILENO);
  if (!flags.watch || flags.json) return table;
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

void show_frames(const StatusFlags& flags, const std::function<std::string(bool is_first)>& look) {
  for (bool is_first = true;; is_first = false) {
    const Instant start = Clock::now();
    print_result(frame_of(look(is_first), flags, is_first));
    if (!flags.watch || !pause_for_reader(start + *flags.watch - Clock::now())) return;
  }
}

int show_hosts(const std::vector<std::string>& hosts, const StatusFlags& flags) {
  bool has_answer = false;
  show_frames(flags, [&](bool /*is_first*/) {
    const auto answers = ask_hosts(hosts, flags.cpu);
    has_answer = std::ranges::any_of(answers, &std::string::empty, &HostStatus::error);
    return flags.json ? hosts_json(answers, json_indent(flags))
                      : hosts_table(answers, table_width());
  });
  return has_answer ? 0 : 1;
}

int show_status(const StatusFlags& flags) {
  if (flags.hosts) return show_hosts(parse_hosts(*flags.hosts), flags);
  Machine machine = waiting_for_driver([&] { return Machine::detect(flags.cpu); });
  const Path path = LeaseFolder(LeaseFolder::default_path(current_environment())).path();
  if (machine.kind() == DeviceKind::cpu && !flags.cpu && !flags.json) {
    print_note("no NVIDIA driver is installed, so each CPU core is one device");
  }
  show_frames(flags, [&](bool is_first) {
    const Readings readings = waiting_for_driver([&] {
      if (!is_first) machine.rescan();
      return machine.read(SensorSet::all);
    });
    // Opened anew, in case it has been removed.
    const LeaseFolder folder(path);
    const Status status = read_status(readings, folder, read_whole_queue(folder));
    return flags.json ? status_json(status, json_indent(flags))
                      : status_table(status, table_width());
  });
  return 0;
}

}  // namespace

Subcommand add_status(CLI::App& app) {
  auto flags = std::make_shared<StatusFlags>();
  auto* parser = app.add_subcommand("status", "Show each device, its processes and its lease");
  parser->add_flag("--json", flags->json, "Print JSON, with gpustat's keys");
  parser->add_flag("--cpu", flags->cpu, "Show the CPU devices");
  parser->add_option("--hosts", flags->hosts, "Show these servers instead, through your ssh")
      ->option_text("A,B,...");
  const auto read_watch = [flags](const std::string& text) {
    flags->watch = text.empty() ? 1s : parse_seconds("--watch", text);
  };
  parser
      ->add_option_function<std::string>(
          "--watch", read_watch, "Repeat, every second by default; JSON then comes a line each")
      ->expected(0, 1)
      ->option_text("[SECONDS]");
  parser->footer(
      "Examples:\n  inspan status --json\n  inspan status --watch 5\n  inspan status --hosts "
      "gpu1,gpu2");
  return {.parser = parser, .run = [flags](const auto&) { return show_status(*flags); }};
}

}  // namespace inspan

#include "ui/cli/subcommand.h"
#include "ui/top/top_loop.h"

namespace inspan {

Subcommand add_top(CLI::App& app) {
  auto cpu = std::make_shared<bool>(false);
  auto* parser = app.add_subcommand("top", "Watch the devices, the jobs and their health, live");
  parser->add_flag("--cpu", *cpu, "Show the CPU devices");
  parser->footer(
      "Keys: Up and Down select a job. w shows why it is slow, l its log, and s stops it.\n"
      "      p lists all processes, g all devices. q goes back, or quits.\n\n"
      "Example:\n  inspan top");
  return {.parser = parser, .run = [cpu](const auto&) {
            run_top(*cpu, current_environment());
            return 0;
          }};
}

}  // namespace inspan

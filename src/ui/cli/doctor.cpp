#include "jobs/doctor/doctor.h"

#include <unistd.h>

#include "base/text.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/diagnosis_view.h"

namespace inspan {
namespace {

int examine(bool json) {
  const auto checks = examine_machine(current_environment(), [](const std::string& text) {
    if (isatty(STDERR_FILENO) != 0) print_note(text);
  });
  const auto terminal = terminal_size(STDOUT_FILENO);
  print_result(json ? checks_json(checks)
                    : join(check_lines(checks, terminal ? terminal->columns : 0), "\n") + "\n");
  return all_pass(checks) ? 0 : 1;
}

}  // namespace

Subcommand add_doctor(CLI::App& app) {
  auto json = std::make_shared<bool>(false);
  auto* parser =
      app.add_subcommand("doctor", "Check that this machine and this Python are ready to train");
  parser->add_flag("--json", *json, "Print JSON");
  parser->footer("Example:\n  inspan doctor");
  return {.parser = parser, .run = [json](const auto&) { return examine(*json); }};
}

}  // namespace inspan

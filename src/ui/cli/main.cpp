#include <malloc.h>

#include <cstdlib>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/secrets.h"
#include "jobs/job/protocol.h"
#include "jobs/keeper/keeper.h"
#include "machine/os/background.h"
#include "machine/os/signals.h"
#include "ui/cli/command_line.h"
#include "ui/text/console.h"

namespace {

// Every user of the machine can read a command line.
void wipe_passwords(std::span<char*> arguments) {
  for (char* argument : arguments) {
    const std::string_view typed = argument;
    std::string hidden = inspan::hide_passwords(typed);
    hidden.resize(typed.size(), ' ');
    hidden.copy(argument, hidden.size());
  }
}

int run_program(int argc, char** argv) {
  int failure_status = 1;
  try {
    inspan::reserve_standard_streams();
    inspan::set_up_signals();
    std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
    wipe_passwords({argv, argv + argc});
    if (argc > 0 && argv[0] == inspan::keeper_name) return inspan::keep_job(arguments);
    return inspan::run_command_line(arguments, failure_status);
  } catch (const inspan::Error& error) {
    inspan::print_error(inspan::hide_passwords(error.what()));
    return error.exit_status().value_or(failure_status);
  } catch (const std::exception& error) {
    inspan::print_error(inspan::hide_passwords(error.what()));
    return failure_status;
  }
}

}  // namespace

int main(int argc, char** argv) {
  // Our threads are brief, and a heap of its own would cost each more than its work.
  mallopt(M_ARENA_MAX, 1);
  const int status = run_program(argc, argv);
  if (inspan::has_abandoned_work()) std::_Exit(status);
  return status;
}

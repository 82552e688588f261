#include <exception>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/command_line.h"
#include "job/keeper.h"
#include "job/protocol.h"
#include "os/signals.h"
#include "view/console.h"

int main(int argc, char** argv) {
  int failure_status = 1;
  try {
    inspan::reserve_standard_streams();
    inspan::set_up_signals();
    std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
    if (argc > 0 && argv[0] == inspan::keeper_name) return inspan::keep_job(arguments);
    return inspan::run_command_line(arguments, failure_status);
  } catch (const inspan::Error& error) {
    inspan::print_error(error.what());
    return error.exit_status().value_or(failure_status);
  } catch (const std::exception& error) {
    inspan::print_error(error.what());
    return failure_status;
  }
}

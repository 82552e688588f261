#pragma once

#include <functional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

namespace inspan {

struct Subcommand {
  CLI::App* parser = nullptr;
  // Gets the words after the options, and returns the exit status.
  std::function<int(const std::vector<std::string>& command)> run;
  bool takes_command = false;
  int failure_status = 1;
};

Subcommand add_status(CLI::App& app);
Subcommand add_run(CLI::App& app);
Subcommand add_tune(CLI::App& app);

}  // namespace inspan

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}  // namespace CLI

namespace inspan {

struct Subcommand;

// Runs the command that `arguments`, without argv[0], ask for. Returns the exit status. Sets
// `failure_status` to the status that the command has for a failure of its own, in case it throws.
int run_command_line(std::span<std::string> arguments, int& failure_status);

// Reads `words`, which start with the subcommand's name, into its flags. Returns the words after
// its options, or nothing after --help.
std::optional<std::vector<std::string>> parse_subcommand(CLI::App& app,
                                                         const Subcommand& subcommand,
                                                         std::vector<std::string> words);

}  // namespace inspan

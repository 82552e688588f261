#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

namespace inspan {

// Words that the shell may complete, each with its help.
using Candidates = std::map<std::string, std::string>;

struct Subcommand {
  // Gets the words before the cursor.
  using Offer = std::function<Candidates(std::span<const std::string> words)>;

  CLI::App* parser = nullptr;
  // Gets the words after the options, and returns the exit status.
  std::function<int(const std::vector<std::string>& command)> run;
  bool takes_command = false;
  // Whether our options may stand anywhere among the command's words, which get all others.
  bool mixes_options = false;
  // Whether a first word is a file that stands for the command, and so may be followed by options.
  bool (*is_command_file)(std::string_view word) = nullptr;
  int failure_status = 1;
  // Parted by spaces. They may be abbreviated, and those that the parser lacks are refused by name.
  std::string_view torchrun_options;
  // For an option's value by its name, for an operand by its place from "1" or for any with "*",
  // and with "--" for options that the parser does not have.
  std::map<std::string, Offer> offers;
};

inline bool asks_for_help(const std::string& word) {
  return word == "-h" || word == "--help";
}

Subcommand add_status(CLI::App& app);
Subcommand add_run(CLI::App& app);
Subcommand add_train(CLI::App& app);
Subcommand add_tune(CLI::App& app);
Subcommand add_study(CLI::App& app);
Subcommand add_ps(CLI::App& app);
Subcommand add_logs(CLI::App& app);
Subcommand add_stop(CLI::App& app);
Subcommand add_batch(CLI::App& app);
Subcommand add_wait(CLI::App& app);
Subcommand add_rerun(CLI::App& app);
Subcommand add_first(CLI::App& app);
Subcommand add_usage(CLI::App& app);
Subcommand add_top(CLI::App& app);
Subcommand add_why(CLI::App& app);
Subcommand add_doctor(CLI::App& app);
Subcommand add_completion(CLI::App& app);

}  // namespace inspan

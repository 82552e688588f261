#include <unistd.h>

#include "base/text.h"
#include "cli/run_flags.h"
#include "cli/subcommand.h"
#include "os/process.h"
#include "view/console.h"

namespace inspan {
namespace {

constexpr const char* trainer_name = "inspan-train";

Path find_trainer(const Environment& environment) {
  std::error_code ignored;
  Path beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(trainer_name);
  if (access(beside.c_str(), X_OK) == 0) return beside;
  try {
    return find_program(trainer_name, environment);
  } catch (const NotFoundError&) {
    throw NotFoundError(
        "{} is neither beside inspan nor on PATH; it comes with the training library\n"
        "in Inspan's source folder: cmake -B build/library -DCMAKE_BUILD_TYPE=Release "
        "-DINSPAN_BUILD_TRAINING=ON -DINSPAN_BUILD_PROGRAM=OFF\n"
        "then: cmake --build build/library && cmake --install build/library --prefix ~/.local",
        trainer_name);
  }
}

// The check does all that these ask for.
bool needs_no_device(const std::string& word) {
  return asks_for_help(word) || word == "--score" || word.starts_with("--score=");
}

int train(const RunFlags& flags, const std::vector<std::string>& words) {
  const std::vector<std::string> recipes{"images", "squad"};
  if (!is_one_of(words.front(), join(recipes, " "))) {
    throw UsageError("there is no recipe \"{}\"{}\nsee inspan train --help", words.front(),
                     suggestion(words.front(), recipes));
  }
  if (flags.launch.single)
    throw UsageError("inspan train starts a rank on each device; drop --single");
  const Environment environment = current_environment();
  std::vector<std::string> command{find_trainer(environment), words.front()};
  // Several ranks write to pipes, and cannot see the terminal. The user's own choice comes later.
  if (terminal_size(STDERR_FILENO) && !flags.launch.detach) command.emplace_back("--progress=bar");
  command.insert(command.end(), words.begin() + 1, words.end());

  // A typo should not wait in the queue to be found, nor a download keep devices idle.
  SpawnOptions check{.program = command.front(),
                     .arguments = command,
                     .environment = environment,
                     .grouping = Grouping::join_group,
                     .group = getpgrp(),
                     .die_with_parent = true};
  check.arguments.insert(check.arguments.begin() + 2, "--only-check");
  const ExitStatus checked = wait_for(spawn(check));
  if (checked.signal != 0) throw Error("{} {}", trainer_name, checked.describe());
  if (!checked.succeeded() || std::ranges::any_of(words, needs_no_device)) return checked.code;
  return launch(flags, command);
}

}  // namespace

Subcommand add_train(CLI::App& app) {
  auto flags = std::make_shared<RunFlags>();
  auto* parser = app.add_subcommand("train", "Train a model on your data, by a built-in recipe");
  flags->add_to(*parser);
  parser->get_option("--single")->group("");
  parser->usage("inspan train RECIPE [OPTIONS]");
  parser->footer(
      "Recipes, each with its own --help:\n  images   a classifier, from a folder of photos\n"
      "  squad    BERT for question answering, from SQuAD files\n\n"
      "Example:\n  inspan train images photos -g 2 --weights timm/resnet18.a1_in1k --out model");
  return {.parser = parser,
          .run = [flags](const auto& words) { return train(*flags, words); },
          .takes_command = true,
          .mixes_options = true,
          .failure_status = own_failure};
}

}  // namespace inspan

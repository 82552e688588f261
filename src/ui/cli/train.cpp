#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "machine/os/process.h"
#include "ui/cli/completion.h"
#include "ui/cli/run_launch.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

constexpr const char* trainer_name = "inspan-train";
constexpr std::string_view recipe_names = "images squad";
// The dynamic loader's status, which the trainer also takes for the wrong version of LibTorch.
constexpr int cannot_load = 127;

Path beside_this_program(const char* name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

// With the Python of the environment that this program is in, which need not be the active one.
std::string install_command() {
  const Path python = beside_this_program("python");
  return shell_line(
      std::array<std::string, 3>{access(python.c_str(), X_OK) == 0 ? python.string() : "python",
                                 "-m", "inspan.install_training"});
}

Path find_trainer(const Environment& environment) {
  Path beside = beside_this_program(trainer_name);
  if (access(beside.c_str(), X_OK) == 0) return beside;
  try {
    return find_program(trainer_name, environment);
  } catch (const NotFoundError&) {
    throw NotFoundError(
        "the training half ({}) is not installed; this builds it against your own PyTorch:\n{}",
        trainer_name, install_command());
  }
}

// Only the trainer knows them.
Candidates recipe_options(std::span<const std::string> words) try {
  const auto recipe =
      std::ranges::find_if(words, [](const auto& word) { return is_one_of(word, recipe_names); });
  if (recipe == words.end()) return {};
  const Environment environment = current_environment();
  const Path trainer = find_trainer(environment);
  const Fd output(memfd_create("options", MFD_CLOEXEC));
  wait_for(spawn({.program = trainer,
                  .arguments = {trainer, *recipe, "--list-options"},
                  .environment = environment,
                  .streams = {-1, output.get(), -1}}));
  const std::string listed = read_file(fmt::format("/proc/self/fd/{}", output.get())).value_or("");
  Candidates found;
  for (const auto line : split(listed, '\n')) {
    if (const auto fields = split(line, '\t'); fields.size() == 2)
      found.emplace(fields[0], fields[1]);
  }
  return found;
} catch (const NotFoundError&) {
  return {};
}

// The check does all that these ask for.
bool needs_no_device(const std::string& word) {
  return asks_for_help(word) || word == "--score" || word.starts_with("--score=");
}

int train(const RunFlags& flags, const std::vector<std::string>& words) {
  if (!is_one_of(words.front(), recipe_names)) {
    const auto names = split(recipe_names, ' ');
    const std::vector<std::string> recipes(names.begin(), names.end());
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
  if (checked.code == cannot_load) {
    throw Error("PyTorch has changed or moved since {} was built; this builds it again:\n{}",
                trainer_name, install_command());
  }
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
          .failure_status = own_failure,
          .offers = {{"1", offer_words(recipe_names)}, {"--", recipe_options}}};
}

}  // namespace inspan

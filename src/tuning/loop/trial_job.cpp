#include "tuning/loop/trial_job.h"

#include "base/secrets.h"
#include "base/text.h"
#include "base/yaml/yaml_writer.h"

namespace inspan {
namespace {

constexpr const char* wandb_variable = "WANDB_SWEEP_PARAM_PATH";
constexpr const char* wandb_file_name = "wandb-config.yaml";

std::string wandb_config(const CommandTemplate& command, std::span<const Setting> settings) {
  const Json config = parse_json(command.config(settings));
  Json entries = Json::object();
  for (const auto& [name, value] : config.items()) entries[name] = {{"value", value}};
  return write_yaml(to_yaml_node(entries));
}

// `own` is the folder that this run writes to, and `folder` the trial's.
std::vector<std::string> words_for(const SearchOptions& options, std::span<const Setting> settings,
                                   const Path& own, const Path& folder) {
  auto words = options.command.fill(settings, own.string(), (folder / config_file_name).string());
  for (const ConfigFile& file : options.config_files) {
    const Path copy = file.copy_in(file.uses_trial_folder() ? own : folder);
    for (auto& word : words) word = replace_all(word, file.placeholder(), copy.string());
  }
  return words;
}

}  // namespace

std::string reproducing_command(const SearchOptions& options, const Study& study,
                                std::int64_t number, std::span<const Setting> settings) {
  if (options.hosted && !options.hosted->is_reproducible) return "";
  const Path folder = std::filesystem::absolute(study.trial_folder(number));
  std::vector<std::string> variables;
  if (options.reads_wandb_config)
    variables.push_back(fmt::format("{}={}", wandb_variable, (folder / wandb_file_name).string()));
  if (options.hosted) {
    // Its random numbers follow from its number, and earlier searches' results lie near its folder.
    variables.push_back(fmt::format("INSPAN_TRIAL={}", number));
    variables.push_back("INSPAN_TRIAL_DIR=" + rerun_folder(study, number).string());
  }
  return fmt::format("{}{} {}", variables.empty() ? "" : "env " + shell_line(variables) + " ",
                     shell_line(options.run_words),
                     shell_line_without_passwords(
                         words_for(options, settings, rerun_folder(study, number), folder)));
}

JobOptions prepare_job(const SearchOptions& options, const Path& relative_folder,
                       std::int64_t number, std::span<const Setting> settings) {
  const Path folder = std::filesystem::absolute(relative_folder);
  make_folders(folder);
  if (options.command.uses(config_file_macro))
    replace_file(folder / config_file_name, options.command.config(settings), Durability::cached);
  for (const ConfigFile& file : options.config_files) {
    file.write_copy(folder, settings);
    if (file.uses_trial_folder()) file.write_copy(folder / rerun_folder_name, settings);
  }
  JobOptions job = options.job;
  if (options.fills_wandb_config) {
    replace_file(folder / wandb_file_name, wandb_config(options.command, settings),
                 Durability::cached);
    job.environment[wandb_variable] = folder / wandb_file_name;
  }
  job.command = resolve_command(words_for(options, settings, folder, folder), job.environment,
                                Interpreter::by_name);
  job.log_folder = folder;
  job.rotate_logs = true;
  job.capture = true;
  job.shares_lease = options.per_device > 1 || options.packs_by_load;
  job.cores = options.cores_per_trial();
  job.environment["INSPAN_TRIAL_DIR"] = folder;
  if (options.scheduler.can_resume) job.environment["INSPAN_TRIAL_RESUMABLE"] = "1";
  job.environment["INSPAN_TRIAL"] = std::to_string(number);
  return job;
}

}  // namespace inspan

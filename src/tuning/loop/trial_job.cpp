#include "tuning/loop/trial_job.h"

#include "base/secrets.h"
#include "base/text.h"

namespace inspan {

std::string reproducing_command(const SearchOptions& options, const Study& study,
                                std::int64_t number, std::span<const Setting> settings) {
  const auto words = options.command.fill(settings, rerun_folder(study, number).string(),
                                          config_file(study, number).string());
  return shell_line(options.run_words) + " " + shell_line_without_passwords(words);
}

JobOptions prepare_job(const SearchOptions& options, const Path& relative_folder,
                       std::int64_t number, std::span<const Setting> settings) {
  const Path folder = std::filesystem::absolute(relative_folder);
  make_folders(folder);
  const Path config = folder / config_file_name;
  if (options.command.uses(config_file_macro))
    replace_file(config, options.command.config(settings), Durability::cached);
  JobOptions job = options.job;
  job.command = resolve_command(options.command.fill(settings, folder.string(), config.string()),
                                job.environment, Interpreter::by_name);
  job.log_folder = folder;
  job.rotate_logs = true;
  job.capture = true;
  job.shares_lease = options.per_device > 1;
  job.environment["INSPAN_TRIAL_DIR"] = folder;
  job.environment["INSPAN_TRIAL"] = std::to_string(number);
  return job;
}

}  // namespace inspan

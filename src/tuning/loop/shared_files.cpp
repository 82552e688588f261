#include "tuning/loop/shared_files.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

bool is_meant_to_be_shared(const Path& file) {
  std::error_code ignored;
  const std::string relative = file.lexically_proximate(std::filesystem::current_path(ignored));
  const auto is_cache = [](const Path& part) {
    const std::string name = part;
    return (name.starts_with('.') && name != ".." && name != ".hydra") ||
           name.starts_with("torchinductor_") || is_one_of(name, "__pycache__ wandb");
  };
  return is_one_of(std::next(file.begin())->string(), "dev proc sys") ||
         is_one_of(file.extension().string(), ".lock .pyc") ||
         std::ranges::any_of(Path(relative), is_cache) ||
         // MLflow's, for the experiment that all runs belong to.
         file.filename() == "meta.yaml";
}

}  // namespace

std::set<std::string> files_being_written(pid_t keeper) {
  std::set<std::string> files;
  for (const pid_t process : descendants_of(keeper)) {
    for (const auto& [link, file] : open_files(process)) {
      // A link's own mode is that of its descriptor. Databases are opened for reading as well.
      struct stat status{};
      if (file.starts_with('/') && !file.ends_with(" (deleted)") &&
          lstat(link.c_str(), &status) == 0 && (status.st_mode & (S_IRUSR | S_IWUSR)) == S_IWUSR) {
        files.insert(file);
      }
    }
  }
  // A process that has only just started still has our own streams.
  for (const char* own : {"/proc/self/fd/1", "/proc/self/fd/2"}) {
    std::error_code ignored;
    files.erase(std::filesystem::read_symlink(own, ignored));
  }
  return files;
}

std::optional<std::string> file_in_common(const std::set<std::string>& ours,
                                          const std::set<std::string>& theirs) {
  for (const auto& file : ours) {
    std::error_code ignored;
    if (theirs.contains(file) && file.size() > 1 && !is_meant_to_be_shared(file) &&
        !std::filesystem::is_other(file, ignored)) {
      return file;
    }
  }
  return std::nullopt;
}

std::string describe_shared_file(const Path& file, std::int64_t trial, std::int64_t other_trial) {
  std::error_code ignored;
  const std::string inside = file.lexically_proximate(std::filesystem::current_path(ignored));
  const bool looks_like_hydra =
      inside.starts_with("outputs/2") || contains(file.string(), "/.hydra/");
  return fmt::format(
      "trials {} and {} both write {}, so each may read or overwrite the other's results\n"
      "give each trial its own folder, as in {}",
      std::min(trial, other_trial), std::max(trial, other_trial),
      printable(inside.starts_with("..") ? file.string() : inside),
      looks_like_hydra ? "'hydra.run.dir={trial_dir}'"
                       : "--output '{trial_dir}', or by INSPAN_TRIAL_DIR");
}

}  // namespace inspan

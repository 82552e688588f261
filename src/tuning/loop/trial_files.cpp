#include "tuning/loop/trial_files.h"

#include <fcntl.h>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

namespace fs = std::filesystem;

constexpr const char* mark_name = ".inspan-checkpoint";

// Those at any depth that are not logs, up to a limit. Links are not followed.
std::vector<fs::directory_entry> files_in(const Path& folder, std::size_t most_entries) {
  std::vector<fs::directory_entry> files;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry) && most_entries-- > 0; entry.increment(error)) {
    std::error_code ignored;
    if (fs::is_regular_file(entry->symlink_status(ignored)) && !is_log(entry->path()))
      files.push_back(*entry);
  }
  return files;
}

}  // namespace

bool is_log(const Path& file) {
  const std::string name = lowercase(file.filename().string());
  return contains(name, ".log") || contains(name, "tfevents") || name.starts_with("log.") ||
         is_one_of(name, "log stdout stderr") ||
         is_one_of(Path(name).extension().string(), ".txt .out .err .csv .tsv .jsonl .wandb");
}

bool is_being_saved(const Path& folder, const std::set<std::string>& open_files,
                    Clock::duration quiet) {
  std::error_code ignored;
  const std::string inside = fs::weakly_canonical(folder, ignored).string() + "/";
  const auto is_ours = [&](const std::string& file) {
    return file.starts_with(inside) && !is_log(file);
  };
  const auto since = fs::file_time_type::clock::now() - quiet;
  const auto is_fresh = [&](const auto& file) { return file.last_write_time(ignored) > since; };
  return std::ranges::any_of(open_files, is_ours) ||
         std::ranges::any_of(files_in(folder, 2000), is_fresh);
}

void mark_checkpoint(const Path& folder, WallTime start) {
  replace_file(folder / mark_name, format_utc(start), Durability::cached);
}

bool holds_checkpoint(const Path& folder, const Trial& trial) {
  const auto mark = read_file(folder / mark_name);
  // A stint that was killed at once has left its mark, but is not in the study.
  const auto start = mark ? parse_utc(*mark) : std::nullopt;
  return start && !trial.progress.stints.empty() &&
         *start + 1ms >= trial.progress.stints.back().started;
}

Bytes remove_large_files(const Path& folder) {
  Bytes freed = 0;
  std::string list;
  for (const auto& file : files_in(folder, SIZE_MAX)) {
    std::error_code error;
    const Bytes size = file.file_size(error);
    // A search script's own records.
    const bool is_ours =
        is_one_of(file.path().filename().string(), "ray-trial.pickle optuna-attributes.pickle");
    if (error || size < mebibyte || is_ours) continue;
    fs::remove(folder / mark_name, error);
    if (!fs::remove(file, error)) continue;
    freed += size;
    list += printable(file.path().lexically_relative(folder).string()) + "\n";
  }
  if (list.empty()) return 0;
  const Path record = folder / "removed-by-keep-best.txt";
  const Fd file(open(record.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file) write_all(file.get(), list);
  return freed;
}

}  // namespace inspan

#include "tuning/study/code_version.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

// Puts `replacement` where the command after "--" has `file` as a word, or as "FILE:FUNCTION".
bool replace_word(std::string& line, const std::string& file, const std::string& replacement) {
  const std::string word = " " + shell_line(std::array{file});
  for (auto at = line.find(word, line.find(" -- ")); at != std::string::npos;
       at = line.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if (end < line.size() && line[end] != ' ' && line[end] != ':') continue;
    line.replace(at + 1, word.size() - 1, shell_line(std::array{replacement}));
    return true;
  }
  return false;
}

// Empty unless the command can be made to read the kept copy of each changed file.
std::string command_on_copies(const Trial& trial, const CodeVersion& version,
                              const Path& study_folder, std::vector<std::string> changed) {
  std::string line = trial.reproduce;
  for (const auto& [file, hash] : version.files) {
    const Path copy = std::filesystem::absolute(kept_file(study_folder, trial.code.version, file));
    if (hash_of_file(copy) != hash ||
        !(replace_word(line, file, copy) || replace_word(line, version.folder / file, copy)))
      continue;
    // Python finds a script's modules beside it, and so finds their copies.
    const Path beside = Path(file).parent_path();
    std::erase_if(changed, [&, named = file](const std::string& other) {
      const bool is_module = named.ends_with(".py") && other.ends_with(".py") &&
                             !Path(other)
                                  .lexically_proximate(beside.empty() ? "." : beside)
                                  .string()
                                  .starts_with("..");
      return other == named || is_module;
    });
  }
  return changed.empty() ? line : "";
}

}  // namespace

std::string CodeVersion::id() const {
  std::string facts;
  for (const auto& [file, hash] : files)
    facts += Path(file).lexically_normal().string() + '\0' + hash;
  return files.empty() ? "" : stable_hash(facts).substr(0, 8);
}

std::vector<std::string> CodeVersion::differences(const CodeVersion& other) const {
  std::map<std::string, std::string> differing;
  std::ranges::set_symmetric_difference(files, other.files,
                                        std::inserter(differing, differing.end()));
  std::vector<std::string> names;
  for (const auto& entry : differing) names.push_back(entry.first);
  return names;
}

Json CodeVersion::to_json() const {
  return {{"files", files}, {"folder", folder}, {"git_commit", text_or_null(commit)}};
}

CodeVersion CodeVersion::from_json(const Json& json) {
  const auto text_of = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : "";
  };
  if (!json.is_object()) return {};
  CodeVersion version{.folder = text_of(json.value("folder", Json())),
                      .commit = printable(text_of(json.value("git_commit", Json())))};
  for (const Json files = json.value("files", Json::object());
       const auto& [file, hash] : files.items())
    version.files[printable(file)] = text_of(hash);
  return version;
}

std::string hash_of_file(const Path& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return "";
  if (const auto content = read_file(file)) return stable_hash(*content);
  // A program that is too large to read for this.
  const auto written = std::filesystem::last_write_time(file, error).time_since_epoch().count();
  const auto size = std::filesystem::file_size(file, error);
  return error ? "" : stable_hash(fmt::format("{} {}", size, written));
}

Path kept_file(const Path& study_folder, const std::string& version, const std::string& file) {
  Path copy = kept_version(study_folder, version);
  for (const Path& part : Path(file).lexically_normal().relative_path())
    copy /= part == ".." ? "_parent" : part;
  return copy;
}

Reproduction reproduction_of(const Trial& trial, const CodeVersion* version,
                             const Path& study_folder) {
  if (version == nullptr || trial.reproduce.empty()) return {.command = trial.reproduce};
  std::error_code ignored;
  // A project that has been moved is where its command is run.
  Path folder = std::filesystem::is_directory(version->folder, ignored) ? version->folder : ".";
  if (!trial.code.snapshot.empty()) folder = trial.code.snapshot;
  std::vector<std::string> changed;
  for (const auto& [file, hash] : version->files) {
    if (hash_of_file(folder / file) != hash) changed.push_back(file);
  }
  if (changed.empty()) return {.command = trial.reproduce};

  const std::string news =
      fmt::format("{} {} changed since trial {} ran", shorten(join(changed, ", "), 200),
                  changed.size() == 1 ? "has" : "have", trial.number);
  const std::string kept = kept_version(study_folder, trial.code.version);
  if (const std::string command = command_on_copies(trial, *version, study_folder, changed);
      !command.empty())
    return {command, fmt::format("{}, so its command runs the copy in {}", news, kept)};
  return {.remark = fmt::format("{}; to reproduce it, bring back the code from {} and run: {}",
                                news, kept, trial.reproduce)};
}

}  // namespace inspan

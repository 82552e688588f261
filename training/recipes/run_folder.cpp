#include "recipes/run_folder.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "comm/launch.h"
#include "state/checkpoint_folder.h"

namespace inspan {
namespace {

constexpr const char* settings_name = "checkpoints/settings.json";
constexpr int settings_format = 1;

void check_writable(const Path& folder) {
  std::error_code ignored;
  Path nearest = std::filesystem::absolute(folder);
  while (!std::filesystem::exists(nearest, ignored)) nearest = nearest.parent_path();
  if (!std::filesystem::is_directory(nearest, ignored))
    throw UsageError("cannot write to {}: {} is not a folder", folder.string(), nearest.string());
  if (access(nearest.c_str(), W_OK | X_OK) != 0)
    throw UsageError("cannot write to {}: {}", folder.string(), errno_text());
}

}  // namespace

RunFolder::RunFolder(const std::string& out)
    : path_(out.empty() ? process_variable("INSPAN_TRIAL_DIR") : out) {
  if (path_.empty()) throw UsageError("--out is needed: the folder for the model");
}

void RunFolder::check(const Json& settings) const {
  check_writable(path_);
  if (!has_checkpoint(checkpoints())) {
    // A run that is killed between its first model and its first checkpoint has left its settings.
    const Json saved = parse_json(read_whole_file(path_ / settings_name).value_or(""));
    if (saved.is_object() && saved.value("settings", Json()) == settings) return;
    for (const char* name : {"model.safetensors", "config.json"}) {
      if (std::error_code ignored; std::filesystem::exists(path_ / name, ignored)) {
        throw UsageError("{} would be overwritten, and has no checkpoint; choose another --out",
                         (path_ / name).string());
      }
    }
    return;
  }
  const Json saved = parse_json(read_whole_file(path_ / settings_name).value_or(""));
  if (!saved.is_object() || saved.value("format", Json()) != settings_format ||
      !saved.value("settings", Json()).is_object()) {
    throw Error("{} is missing, damaged or from a newer Inspan; choose another --out",
                (path_ / settings_name).string());
  }
  const auto shown = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : dump_json(value);
  };
  std::vector<std::string> differences;
  for (const auto& [name, value] : settings.items()) {
    if (const Json before = saved["settings"].value(name, Json()); before != value)
      differences.push_back(
          fmt::format("{} was {}, and is now {}", name, shown(before), shown(value)));
  }
  if (differences.empty()) return;
  throw UsageError(
      "{0} has a checkpoint from other settings: {1}\n"
      "choose another --out; with --weights {0}, that run starts from this model",
      path_.string(), join(differences, "; "));
}

void RunFolder::claim(const Json& settings) const {
  check(settings);
  write(settings_name, {{"format", settings_format}, {"settings", settings}});
}

void RunFolder::write(const std::string& name, const Json& content) const {
  replace_file(path_ / name, dump_json(content, 2) + "\n");
}

}  // namespace inspan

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

// Throws a Json::exception if `saved` has another shape.
std::vector<std::string> differences_from(const Json& saved, const RunIdentity& run) {
  const auto shown = [](const Json& value) {
    return value.is_string() ? value.get<std::string>()
           : value.is_null() ? "none"
                             : dump_json(value);
  };
  std::vector<std::string> differences;
  for (const auto& [name, value] : run.options.items()) {
    if (const Json& before = saved.at("options").at(name); before != value)
      differences.push_back(
          fmt::format("{} was {}, and is now {}", name, shown(before), shown(value)));
  }
  const Json& data = saved.at("data");
  std::size_t resized = 0;
  if (data.at("files") != run.files) {
    differences.push_back(fmt::format("the training set had {}, and now has {}",
                                      count_of(data.at("files"), "file"), run.files));
  } else if (data.at("names_hash") != run.names_hash) {
    differences.emplace_back("the training files have other names or labels");
  } else {
    for (std::size_t i = 0; i < run.sampled_sizes.size(); ++i)
      resized += data.at("sampled_sizes").at(i) != run.sampled_sizes[i] ? 1 : 0;
  }
  // A few may have been repaired.
  if (2 * resized > run.sampled_sizes.size())
    differences.emplace_back("the training files have the same names, but other contents");
  return differences;
}

}  // namespace

Json RunIdentity::to_json() const {
  return {
      {"format", settings_format},
      {"options", options},
      {"data", {{"files", files}, {"names_hash", names_hash}, {"sampled_sizes", sampled_sizes}}}};
}

RunFolder::RunFolder(const std::string& out)
    : path_(out.empty() ? process_variable("INSPAN_TRIAL_DIR") : out) {
  if (path_.empty()) throw UsageError("--out is needed: the folder for the model");
}

void RunFolder::check(const RunIdentity& run) const {
  check_writable(path_);
  const auto has = [&](const char* name) {
    std::error_code ignored;
    return std::filesystem::exists(path_ / name, ignored);
  };
  const Json saved = parse_json(read_whole_file(path_ / settings_name).value_or(""));
  if (!has_checkpoint(checkpoints())) {
    // A run that is killed between its first model and its first checkpoint has left its settings.
    if (saved == run.to_json()) return;
    for (const char* name : {"model.safetensors", "config.json", "metrics.json", "classes.txt"}) {
      if (!has(name)) continue;
      throw UsageError("{} would be overwritten, and has no checkpoint; choose another --out",
                       (path_ / name).string());
    }
    return;
  }
  const auto unreadable = [&] {
    return Error("{} is missing, damaged or from a newer Inspan; choose another --out",
                 (path_ / settings_name).string());
  };
  std::vector<std::string> differences;
  try {
    if (saved.at("format") != settings_format) throw unreadable();
    differences = differences_from(saved, run);
  } catch (const Json::exception&) {
    throw unreadable();
  }
  if (differences.empty()) return;
  const std::string further =
      fmt::format("; with --weights {}, that run starts from this model", path_.string());
  throw UsageError(
      "{} has a checkpoint from other settings: {}\nundo that, or choose another --out{}",
      path_.string(), join(differences, "; "), has("model.safetensors") ? further : "");
}

void RunFolder::claim(const RunIdentity& run) const {
  check(run);
  write(settings_name, run.to_json());
}

void RunFolder::write(const std::string& name, const Json& content) const {
  replace_file(path_ / name, dump_json(content, 2) + "\n");
}

}  // namespace inspan

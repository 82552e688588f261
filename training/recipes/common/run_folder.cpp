#include "recipes/common/run_folder.h"

#include <unistd.h>

#include "base/error.h"
#include "base/launch_variables.h"
#include "base/text.h"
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

std::string recipe_of(const Json& saved) {
  return saved.value("recipe", "images");
}

// Throws a Json::exception if `saved` has another shape.
std::vector<std::string> differences_from(const Json& saved, const RunIdentity& run) {
  const auto shown = [](const Json& value) {
    return value.is_string() ? value.get<std::string>()
           : value.is_null() ? "none"
                             : dump_json(value);
  };
  if (recipe_of(saved) != run.recipe) return {"it is of inspan train " + recipe_of(saved)};
  std::vector<std::string> differences;
  for (const auto& [name, value] : run.options.items()) {
    const bool is_later = !saved.at("options").contains(name) && run.earlier_options.contains(name);
    const Json& before = (is_later ? run.earlier_options : saved.at("options")).at(name);
    if (name != "--epochs" && before != value)
      differences.push_back(
          fmt::format("{} was {}, and is now {}", name, shown(before), shown(value)));
  }
  const Json& data = saved.at("data");
  std::size_t resized = 0;
  if (data.at(run.words.sample + "s") != run.samples) {
    differences.push_back(fmt::format("the training set had {}, and now has {}",
                                      count_of(data.at(run.words.sample + "s"), run.words.sample),
                                      run.samples));
  } else if (data.at(run.words.hash) != run.samples_hash) {
    differences.push_back(run.words.change);
  } else {
    for (std::size_t i = 0; i < run.sampled_sizes.size(); ++i)
      resized += data.at("sampled_sizes").at(i) != run.sampled_sizes[i] ? 1 : 0;
  }
  if (run.keeps_best() && saved.value("scoring_hash", run.scoring_hash) != run.scoring_hash)
    differences.push_back(fmt::format("--keep best compares the epochs' scores, but {} changed",
                                      run.scoring_subject));
  // A few may have been repaired.
  if (2 * resized > run.sampled_sizes.size())
    differences.emplace_back("the training files have the same names, but other contents");
  return differences;
}

bool is_same_run(const Json& saved, const RunIdentity& run) try {
  return differences_from(saved, run).empty();
} catch (const Json::exception&) {
  return false;
}

}  // namespace

Json RunIdentity::to_json() const {
  Json json{{"format", settings_format},
            {"recipe", recipe},
            {"options", options},
            {"data",
             {{words.sample + "s", samples},
              {words.hash, samples_hash},
              {"sampled_sizes", sampled_sizes}}}};
  if (has_all_formats) json["data"]["all_formats"] = true;
  if (keeps_best()) json["scoring_hash"] = scoring_hash;
  return json;
}

Json RunIdentity::shared_by_nodes() const {
  Json json = to_json();
  json["data"].erase("all_formats");
  json["options"].erase("--keep");
  json["scoring_hash"] = scoring_hash;
  return json;
}

RunFolder::RunFolder(const std::string& out)
    : path_(out.empty() ? process_variable("INSPAN_TRIAL_DIR") : out) {
  if (path_.empty()) throw UsageError("--out is needed: the folder for the model");
}

bool RunFolder::has(const std::string& name) const {
  std::error_code ignored;
  return std::filesystem::exists(path_ / name, ignored);
}

void RunFolder::check(const RunIdentity& run) const {
  check_writable(path_);
  const Json saved = parse_json(read_whole_file(path_ / settings_name).value_or(""));
  if (!has_checkpoint(checkpoints())) {
    // A run that is killed between its first model and its first checkpoint has left its settings.
    if (is_same_run(saved, run)) return;
    for (const auto& name : run.results) {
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
  if (differences.empty() && run.keeps_best() && has("metrics.json") && !has("model.safetensors")) {
    throw UsageError(
        "{} is gone, and no checkpoint has the best epoch's model; put it back, or choose another "
        "--out",
        (path_ / "model.safetensors").string());
  }
  if (differences.empty()) return;
  const std::string further = fmt::format("; with {} {}, that run starts from this model",
                                          run.words.start_option, path_.string());
  throw UsageError(
      "{} has a checkpoint from other settings: {}\nundo that, or choose another --out{}",
      path_.string(), join(differences, "; "),
      has("model.safetensors") && recipe_of(saved) == run.recipe ? further : "");
}

Json RunFolder::saved_identity() const {
  if (!has_checkpoint(checkpoints())) return nullptr;
  return parse_json(read_whole_file(path_ / settings_name).value_or(""));
}

std::string RunFolder::keep_for(const RecipeSettings& settings) const {
  if (!settings.keep.empty()) return settings.keep;
  const Json saved = saved_identity();
  if (saved.is_null()) return settings.patience > 0 ? "best" : "last";
  const Json::json_pointer place("/options/--keep");
  return saved.contains(place) && saved.at(place) == "best" ? "best" : "last";
}

void RunFolder::claim(const RunIdentity& run) const {
  check(run);
  write(settings_name, run.to_json());
}

void RunFolder::check_holds_no_other_model(const Path& model) const {
  check_writable(path_);
  if (has("metrics.json") && !has("predictions.json"))
    throw UsageError("{} would be overwritten; choose another --out",
                     (path_ / "metrics.json").string());
  std::error_code ignored;
  if (std::filesystem::equivalent(model, path_, ignored)) return;
  if (has("model.safetensors") || has_checkpoint(checkpoints()))
    throw UsageError("{} holds another model and its results; choose another --out",
                     path_.string());
}

void RunFolder::check_apart(const Path& input, const std::vector<std::string>& names) const {
  for (const auto& name : names) {
    if (std::error_code ignored; std::filesystem::equivalent(input, path_ / name, ignored))
      throw UsageError("{} would be overwritten; choose another --out", input.string());
  }
}

void RunFolder::write(const std::string& name, const Json& content) const {
  replace_file(path_ / name, dump_json(content, 2) + "\n", Durability::on_disk);
}

}  // namespace inspan

#include "recipes/common/hub.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/launch_variables.h"
#include "base/text.h"
#include "recipes/common/messages.h"

namespace inspan {
namespace {

bool is_there(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

Path hub_cache() {
  const auto folder = [](const char* variable) {
    const std::string value = process_variable(variable);
    return Path(value.starts_with("~/") ? process_variable("HOME") + value.substr(1) : value);
  };
  for (const char* variable : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (!folder(variable).empty()) return folder(variable);
  }
  if (!folder("HF_HOME").empty()) return folder("HF_HOME") / "hub";
  const Path caches = folder("XDG_CACHE_HOME");
  return (caches.empty() ? folder("HOME") / ".cache" : caches) / "huggingface/hub";
}

// `shelf` is "snapshots", or ".no_exist" for the marks of files that the model does not have.
std::optional<Path> cached_file(const std::string& name, const std::string& file,
                                const char* shelf = "snapshots") {
  const Path model = hub_cache() / ("models--" + replace_all(name, "/", "--"));
  const auto revision = read_whole_file(model / "refs/main");
  if (!revision) return std::nullopt;
  const Path path = model / shelf / trim(*revision) / file;
  return is_there(path) ? std::optional(path) : std::nullopt;
}

void download(std::string name, std::string file, Downloads downloads) {
  const bool is_needed = downloads == Downloads::needed;
  if (is_needed) print_note(fmt::format("downloading {} of {}", file, name));
  std::string program = "hf";
  std::string verb = "download";
  const std::array<char*, 5> arguments{program.data(), verb.data(), name.data(), file.data()};
  // Standard output is for results.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!is_needed)
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, "hf", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0 && !is_needed) return;
  if (error != 0) {
    throw Error(
        "{} is not in {}, and hf cannot be started to download it ({}); pip install "
        "huggingface_hub, or pass a local copy",
        name, hub_cache().string(), errno_text(error));
  }
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

bool is_hub_name(const std::string& source) {
  const auto is_word = [](std::string_view word) {
    return !word.empty() && !word.starts_with('.') && !word.starts_with('-') &&
           std::ranges::all_of(word, [](char c) {
             return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
           });
  };
  const auto words = split(source, '/');
  return words.size() == 2 && std::ranges::all_of(words, is_word) && !is_there(source) &&
         !source.ends_with(".safetensors") && !is_pickle(source);
}

bool is_pickle(const Path& file) {
  return is_one_of(file.extension().string(), ".pt .pth .bin .ckpt");
}

Path find_model_file(const std::string& source, const std::string& file) {
  if (is_hub_name(source)) {
    if (const auto path = find_model_part(source, file, Downloads::needed)) return *path;
    throw Error("{} is no file here, and hf could not download its {} from the hub", source, file);
  }
  std::error_code ignored;
  Path path = std::filesystem::is_directory(source, ignored) ? Path(source) / file : Path(source);
  if (is_there(path)) return path;
  throw UsageError(
      "{} does not exist; pass a safetensors file, or a hub name with its owner, "
      "such as timm/resnet18.a1_in1k",
      path.string());
}

std::optional<Path> find_model_part(const std::string& source, const std::string& file,
                                    Downloads downloads) {
  if (!is_hub_name(source))
    return is_there(Path(source) / file) ? std::optional(Path(source) / file) : std::nullopt;
  const bool is_settled = cached_file(source, file) || (downloads == Downloads::if_it_has_one &&
                                                        cached_file(source, file, ".no_exist"));
  if (!is_settled && downloads != Downloads::none) download(source, file, downloads);
  return cached_file(source, file);
}

std::string identity_of_weights(const std::string& source) {
  if (is_hub_name(source)) return source;
  const auto bytes = read_whole_file(find_model_file(source, "model.safetensors"));
  return "hash:" + stable_hash(bytes.value_or(""));
}

Json read_json_object(const Path& file) {
  Json object = parse_json(read_whole_file(file).value_or(""));
  if (!object.is_object()) throw UsageError("{} is not a JSON object", file.string());
  return object;
}

}  // namespace inspan

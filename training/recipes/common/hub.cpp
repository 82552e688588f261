#include "recipes/common/hub.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/launch_variables.h"
#include "base/messages.h"
#include "base/text.h"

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

// `subfolder` is "snapshots", or ".no_exist" for the marks of files that the model does not have.
std::optional<Path> cached_file(const std::string& name, const std::string& file,
                                const char* subfolder = "snapshots") {
  const Path model = hub_cache() / ("models--" + replace_all(name, "/", "--"));
  const auto revision = read_whole_file(model / "refs/main");
  if (!revision) return std::nullopt;
  const Path path = model / subfolder / trim(*revision) / file;
  return is_there(path) ? std::optional(path) : std::nullopt;
}

// The path that `hf download` gives for the file. Absent if it fails.
std::optional<Path> download(const std::string& name, const std::string& file,
                             Downloads downloads) {
  const bool is_needed = downloads == Downloads::needed;
  if (is_needed) print_note(fmt::format("downloading {} of {}", file, name));
  std::vector<std::string> words{"hf", "download", name, file};
  if (downloads == Downloads::none) words.insert(words.begin(), {"env", "HF_HUB_OFFLINE=1"});
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  const Fd output(memfd_create("hf", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!is_needed)
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0 && !is_needed) return std::nullopt;
  if (error != 0) {
    throw Error(
        "{} is not in {}, and hf cannot be started to download it ({}); pip install "
        "huggingface_hub, or pass a local copy",
        name, hub_cache().string(), errno_text(error));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) return std::nullopt;

  // The path ends its output, bare or after a label. --quiet would also hide the progress bar.
  lseek(output.get(), 0, SEEK_SET);
  const std::string printed = read_all(output.get(), 1 << 20).value_or("");
  std::string_view path = trim(printed);
  path = trim(path.substr(path.rfind('\n') + 1));
  for (const std::string_view label : {"path: ", "path="}) {
    if (path.starts_with(label)) path.remove_prefix(label.size());
  }
  return is_there(path) ? std::optional<Path>(path) : cached_file(name, file);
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
  // Looking in the usual place first saves starting Python, and needs no hf on an offline machine.
  if (auto path = cached_file(source, file)) return path;
  const bool is_known_to_lack_it =
      downloads == Downloads::none
          ? cached_file(source, "").has_value()
          : downloads == Downloads::if_it_has_one && cached_file(source, file, ".no_exist");
  return is_known_to_lack_it ? std::nullopt : download(source, file, downloads);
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

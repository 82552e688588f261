#include "state/checkpoint_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"

namespace inspan {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;
constexpr std::string_view prefix = "checkpoint-";
constexpr const char* manifest_name = "manifest.json";

class Damaged : public Error {
 public:
  using Error::Error;
};

std::string seal_of(Json manifest) {
  manifest.erase("fnv1a");
  return stable_hash(dump_json(manifest));
}

CheckpointFolder::Files read_checkpoint(const Path& path) {
  const auto read = [&](const std::string& name) {
    auto bytes = read_whole_file(path / name);
    if (!bytes) throw Damaged("{} is missing", (path / name).string());
    return std::move(*bytes);
  };
  const Json manifest = parse_json(read(manifest_name));
  if (!manifest.is_object() || manifest.value("fnv1a", Json()) != seal_of(manifest))
    throw Damaged("{} is damaged", (path / manifest_name).string());
  if (manifest.at("format") != format_version) {
    throw Error("{} has format {}, and this Inspan reads format {}; use a newer Inspan",
                path.string(), dump_json(manifest.at("format")), format_version);
  }
  CheckpointFolder::Files files;
  for (const auto& [name, hash] : manifest.at("files").items()) {
    files[name] = read(name);
    if (hash != stable_hash(files[name])) throw Damaged("{} is damaged", (path / name).string());
  }
  return files;
}

}  // namespace

bool has_checkpoint(const Path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), [](const auto& entry) {
    return entry.path().filename().string().starts_with(prefix);
  });
}

CheckpointFolder::CheckpointFolder(Path folder) : folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw_errno("create the folder " + folder_.string(), error.value());
  lock_ = Fd(open((folder_ / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  // A folder that is only readable, or a file system without locks, does without.
  if (lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error("another run keeps its checkpoints in {}; give each its own folder",
                folder_.string());
}

Path CheckpointFolder::path_of(std::int64_t number) const {
  return folder_ / fmt::format("{}{:06}", prefix, number);
}

std::vector<std::int64_t> CheckpointFolder::numbers() const {
  std::vector<std::int64_t> found;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    const auto number =
        name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : std::nullopt;
    if (number && path_of(*number).filename() == name) found.push_back(*number);
  }
  std::ranges::sort(found, std::greater());
  return found;
}

std::optional<CheckpointFolder::Found> CheckpointFolder::read_newest(const Notify& warn) const {
  std::vector<std::string> faults;
  const auto all = numbers();
  for (const std::int64_t number : all) {
    try {
      Found found{path_of(number), read_checkpoint(path_of(number))};
      for (std::size_t i = 0; i < faults.size(); ++i) {
        Path aside = path_of(all[i]) += ".damaged";
        while (fs::exists(aside)) aside += "+";
        std::error_code ignored;
        fs::rename(path_of(all[i]), aside, ignored);
        warn(fmt::format("{}; resuming from {} instead", faults[i], found.path.string()));
      }
      return found;
    } catch (const Damaged& damage) {
      faults.emplace_back(damage.what());
    }
  }
  if (faults.empty()) return std::nullopt;
  throw Error("{}, and there is no older checkpoint; to start over, move {} away",
              join(faults, "; "), folder_.string());
}

Path CheckpointFolder::write(const Files& files, std::size_t keep) const {
  const auto older = numbers();
  const Path draft = folder_ / ".partial";
  Path path = path_of(older.empty() ? 1 : older.front() + 1);
  std::error_code ignored;
  fs::remove_all(draft, ignored);
  try {
    fs::create_directory(draft);
    Json manifest = {{"format", format_version}, {"files", Json::object()}};
    for (const auto& [name, bytes] : files) {
      write_durably(draft / name, bytes);
      manifest["files"][name] = stable_hash(bytes);
    }
    manifest["fnv1a"] = seal_of(manifest);
    write_durably(draft / manifest_name, dump_json(manifest, 2) + "\n");
    rename_durably(draft, path);
  } catch (const std::exception&) {
    fs::remove_all(draft, ignored);
    throw;
  }
  // Under another name first, so that a half-deleted one is never taken for damaged.
  for (std::size_t i = keep - 1; i < older.size(); ++i) {
    fs::rename(path_of(older[i]), draft, ignored);
    fs::remove_all(draft, ignored);
  }
  return path;
}

}  // namespace inspan

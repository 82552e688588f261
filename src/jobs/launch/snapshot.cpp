#include "jobs/launch/snapshot.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/environment.h"
#include "machine/os/git.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view runs_folder = "inspan-runs";

struct Listing {
  std::vector<Path> copied;  // from the repository's top
  std::vector<Path> linked;
  std::map<std::string, Bytes> sizes;  // by the entries at the top
  Bytes size = 0;
};

std::vector<Path> listed_by_git(const Path& repository, std::vector<std::string> options) {
  options.insert(options.begin(), {"-C", repository, "ls-files", "-z", "--exclude-standard"});
  const std::string output = git_output(options);
  std::vector<Path> paths;
  for (auto name : split(output, '\0')) {
    if (name.ends_with('/')) name.remove_suffix(1);
    if (!name.empty()) paths.emplace_back(name);
  }
  return paths;
}

// `inner` is the top of a repository: the whole one's, a submodule's, or one that lies inside.
void list_repository(const Path& origin, const Path& inner, Listing& listing) {
  const std::string our_own = fmt::format("--exclude={}", runs_folder);
  for (const Path& name : listed_by_git(origin / inner, {"--cached", "--others", our_own})) {
    const Path path = inner / name;
    std::error_code ignored;
    const auto status = fs::symlink_status(origin / path, ignored);
    if (fs::is_directory(status) && fs::exists(origin / path / ".git", ignored))
      list_repository(origin, path, listing);
    if (!fs::is_regular_file(status) && !fs::is_symlink(status)) continue;
    const Bytes size = fs::is_symlink(status) ? 0 : fs::file_size(origin / path);
    listing.copied.push_back(path);
    listing.sizes[*path.begin()] += size;
    listing.size += size;
    if (listing.size <= largest_snapshot && listing.copied.size() <= most_snapshot_files) continue;
    const Path culprit =
        listing.size > largest_snapshot
            ? Path(std::ranges::max_element(listing.sizes, {},
                                            &std::pair<const std::string, Bytes>::second)
                       ->first)
            : *path.begin();
    throw UsageError(
        "--snapshot copies at most {} in {} files, and {} takes the repository past that\n"
        "add data and outputs to .gitignore; the snapshot then links to them",
        format_bytes(largest_snapshot), most_snapshot_files, printable(culprit.string()));
  }
  for (const Path& name :
       listed_by_git(origin / inner, {"--others", "--ignored", "--directory", our_own})) {
    // Compiled modules would be those of the code as it is later.
    if (name.filename() != "__pycache__") listing.linked.push_back(inner / name);
  }
}

bool is_inside(const Path& path, const Path& folder) {
  const Path relative = path.lexically_normal().lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

void copy_entry(const Path& origin, const Path& copy, const Path& path) {
  fs::create_directories((copy / path).parent_path());
  if (!fs::is_symlink(origin / path)) {
    fs::copy_file(origin / path, copy / path, fs::copy_options::skip_existing);
    return;
  }
  // One that leaves the repository would lead elsewhere from the copy.
  const Path target = fs::read_symlink(origin / path);
  const Path whole = ((origin / path).parent_path() / target).lexically_normal();
  fs::create_symlink(is_inside(whole, origin) ? copy / whole.lexically_relative(origin) : whole,
                     copy / path);
}

Path top_of_repository() try {
  const std::string line = git_output({"rev-parse", "--show-toplevel"});
  return line.substr(0, line.rfind('\n'));
} catch (const Error& error) {
  throw UsageError("--snapshot copies the files of a git repository, but {}", error.what());
}

}  // namespace

Snapshot::Snapshot() : origin_(top_of_repository()) {
  const Path here = fs::current_path();
  const std::string time =
      replace_all(replace_all(format_local(WallClock::now()).substr(0, 19), ":", ""), " ", "-");
  copy_ = here / runs_folder / "snapshots" / fmt::format("{}-{}", time, random_id().substr(0, 4));
  folder_ = (copy_ / here.lexically_relative(origin_)).lexically_normal();
  try {
    Listing listing;
    list_repository(origin_, "", listing);
    files_ = listing.copied.size();
    size_ = listing.size;
    for (const Path& path : listing.copied) copy_entry(origin_, copy_, path);
    fs::create_directories(folder_);
    listing.linked.push_back((here / runs_folder).lexically_relative(origin_));
    for (const Path& path : listing.linked) {
      std::error_code exists;
      fs::create_directories((copy_ / path).parent_path(), exists);
      fs::create_symlink(origin_ / path, copy_ / path, exists);
    }
  } catch (const fs::filesystem_error& error) {
    std::error_code ignored;
    fs::remove_all(copy_, ignored);
    throw Error("cannot make a snapshot of {}: {}", printable(error.path1().string()),
                error.code().message());
  }
  if (!folder_.has_filename()) folder_ = folder_.parent_path();
}

std::string Snapshot::describe() const {
  return fmt::format(
      "running in {}, a snapshot of {} ({}); new files with relative paths appear there",
      printable(folder_.string()), count_of(files_, "file"), format_bytes(size_));
}

Path Snapshot::counterpart(const Path& original) const {
  if (!original.is_absolute() || !is_inside(original, origin_)) return original;
  const Path copied =
      (copy_ / original.lexically_normal().lexically_relative(origin_)).lexically_normal();
  std::error_code ignored;
  // Through a link it would be the original again.
  return is_inside(fs::canonical(copied, ignored), fs::canonical(copy_, ignored)) ? copied
                                                                                  : original;
}

std::string Snapshot::translate(std::string word) const {
  const Path here = origin_ / folder_.lexically_relative(copy_);
  const std::size_t start =
      word.starts_with('/') || word.starts_with("..") ? 0 : word.find('=') + 1;
  const std::string rest = word.substr(start);
  const Path path = rest.substr(0, contains(rest, ".py:") ? rest.find(".py:") + 3 : rest.size());
  Path translated = path;
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) translated = counterpart(path);
  // As for data beside the repository.
  if (rest.starts_with("../") && !is_inside(here / path, origin_))
    translated = (here / path).lexically_normal();
  return word.replace(start, path.string().size(), translated);
}

std::optional<std::string> Snapshot::way_out(std::span<const std::string> command) const {
  for (const auto& word : command) {
    const std::string text = contains(word, " ")     ? word
                             : word.ends_with(".sh") ? read_file(word).value_or("")
                                                     : "";
    for (const auto line : split(text, '\n')) {
      if (!contains(line, origin_.string()) || !(contains(line, "cd ") || contains(line, ".py")))
        continue;
      return fmt::format("this leads out of the snapshot, to code that may be edited: {}",
                         shorten(printable(trim(line)), 200));
    }
  }
  return std::nullopt;
}

void Snapshot::enter() const {
  std::vector<std::string> entries;
  const std::string inherited = lookup(current_environment(), "PYTHONPATH").value_or("");
  for (const auto entry : split(inherited, ':')) {
    if (!entry.empty()) entries.push_back(counterpart(fs::absolute(entry)));
  }
  // A package that pip has installed with -e would be imported from the original.
  std::error_code ignored;
  if (fs::exists(copy_ / "pyproject.toml", ignored) || fs::exists(copy_ / "setup.py", ignored))
    entries.push_back(fs::is_directory(copy_ / "src", ignored) ? copy_ / "src" : copy_);
  if (!entries.empty()) setenv("PYTHONPATH", join(entries, ":").c_str(), 1);
  setenv("PWD", folder_.c_str(), 1);
  fs::current_path(folder_);
}

}  // namespace inspan

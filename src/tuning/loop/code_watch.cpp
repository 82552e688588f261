#include "tuning/loop/code_watch.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/loop/code_files.h"

namespace inspan {
namespace {

constexpr std::size_t most_code_files = 1000;
constexpr Bytes largest_kept_file = mebibyte;

bool is_plain_file(const Path& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored);
}

}  // namespace

CodeWatch::CodeWatch(std::span<const std::string> command, const Environment& environment,
                     CodeVersion start)
    : roots_{"", "src"}, version_(std::move(start)) {
  std::error_code ignored;
  const Path here = std::filesystem::current_path(ignored);
  for (const auto& file : files_named_in(command)) {
    // So that a version is the same wherever the project lies.
    const std::string inside = Path(file).lexically_relative(here);
    if (is_plain_file(file))
      named_.push_back(inside.empty() || inside.starts_with("..") ? file : inside);
  }
  const auto path = environment.find("PYTHONPATH");
  for (const auto entry :
       split(path != environment.end() ? std::string_view(path->second) : "", ':')) {
    const std::string inside = (here / entry).lexically_normal().lexically_relative(here);
    // Not the folders that we add, which may lie under the working folder too.
    if (!inside.starts_with('.') && !contains(inside, "inspan/")) roots_.push_back(inside);
  }
  scan();
}

CodeWatch::Stamp CodeWatch::stamp_of(const std::string& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void CodeWatch::scan() {
  version_.files.clear();
  texts_.clear();
  for (auto& [file, stamp] : stamps_) stamp = stamp_of(file);
  is_settled_ = true;
  std::vector<std::string> roots = roots_;
  std::set<std::string> seen;
  // Each with whether it is run, and not imported.
  std::deque<std::pair<std::string, bool>> queue;
  for (const auto& file : named_) queue.emplace_back(file, true);
  for (; !queue.empty() && version_.files.size() < most_code_files; queue.pop_front()) {
    const auto [file, is_run] = queue.front();
    if (!seen.insert(Path(file).lexically_normal()).second || !is_plain_file(file) ||
        file != printable(file))
      continue;
    const auto [inode, size, seconds, nanoseconds] = stamps_[file] = stamp_of(file);
    const auto text = read_file(file, largest_kept_file);
    version_.files[file] = text ? stable_hash(*text) : hash_of_file(file);
    if (!text) continue;
    const auto age = WallClock::now() -
                     (WallClock::from_time_t(seconds) + std::chrono::nanoseconds(nanoseconds));
    is_settled_ = is_settled_ && std::chrono::abs(age) > (nanoseconds == 0 ? 2000ms : 20ms);
    if (const std::string folder = Path(file).parent_path();
        is_run && std::ranges::count(roots, folder) == 0)
      roots.push_back(folder);
    for (auto& used : files_used_by(file, texts_[file] = *text, roots))
      queue.emplace_back(std::move(used), !file.ends_with(".py"));
  }
  id_ = version_.id();
}

bool CodeWatch::mentions(std::initializer_list<std::string_view> texts) const {
  return std::ranges::any_of(texts_, [&](const auto& file) {
    const std::string code = lowercase(file.second);
    return std::ranges::any_of(texts, [&](std::string_view text) { return contains(code, text); });
  });
}

std::vector<std::string> CodeWatch::look() {
  const auto is_as_before = [](const auto& entry) { return stamp_of(entry.first) == entry.second; };
  if (is_settled_ && std::ranges::all_of(stamps_, is_as_before)) return {};
  const CodeVersion before = version_;
  scan();
  return version_.differences(before);
}

void CodeWatch::keep(const Path& study_folder) const {
  for (const auto& [file, text] : texts_) {
    const Path copy = kept_file(study_folder, id_, file);
    if (is_plain_file(copy)) continue;
    try {
      make_folders(copy.parent_path());
      replace_file(copy, text, Durability::cached);
    } catch (const Error&) {
      // The disk is full, which the trial's own folder is about to show.
      return;
    }
    std::error_code ignored;
    std::filesystem::permissions(copy, std::filesystem::status(file, ignored).permissions(),
                                 ignored);
  }
  // A script finds its data beside itself, and so has to find it beside its copy.
  std::set<Path> folders;
  for (const auto& [file, text] : texts_) {
    if (file.ends_with(".py") && folders.insert(Path(file).parent_path()).second)
      link_neighbours(file, kept_file(study_folder, id_, file));
  }
}

}  // namespace inspan

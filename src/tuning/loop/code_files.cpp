#include "tuning/loop/code_files.h"

#include <algorithm>

#include "base/text.h"
#include "tuning/loop/identity.h"

namespace inspan {
namespace {

bool is_config(const Path& file) {
  return is_one_of(file.extension().string(), ".yaml .yml .toml .gin");
}

// Data is in JSON files too, and a flag may name a config to write.
bool is_read_as_config(const std::string& flag, const Path& file) {
  const auto has_any = [](const std::string& text, std::string_view parts) {
    return std::ranges::any_of(split(parts, ' '), [&](auto part) { return contains(text, part); });
  };
  if (has_any(flag, "save -out dump write export")) return false;
  return is_config(file) || is_one_of(file.extension().string(), ".ini .cfg .conf") ||
         (file.extension() == ".json" && has_any(flag + file.string(), "conf cfg param setting"));
}

std::vector<std::string> words_between(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (auto at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, at);
    words.emplace_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return words;
}

std::vector<std::string> files_in_shell_text(std::string_view text) {
  std::vector<std::string> files;
  for (const auto line : split(text, '\n')) {
    if (trim(line).starts_with('#')) continue;
    const auto words = words_between(line, " \t\r'\";&|()=");
    if (words.empty()) continue;
    for (const Path& script : script_candidates(words)) {
      if (script.has_extension()) files.push_back(script);
    }
    std::ranges::copy_if(words, std::back_inserter(files), is_config);
  }
  return files;
}

// "a.b" is a/__init__.py, and a/b.py or a/b/__init__.py.
void add_module(const Path& root, std::string_view name, std::vector<std::string>& files) {
  Path path = root;
  for (const auto& part : words_between(name, ".")) {
    path /= part;
    files.push_back(path.string() + ".py");
    files.push_back(path / "__init__.py");
  }
}

// `words` are those of one import statement.
void add_imports(std::span<const std::string> words, const Path& folder,
                 std::span<const std::string> roots, std::vector<std::string>& files) {
  const bool is_from = words.front() == "from";
  if (words.size() < (is_from ? 4 : 2) || (is_from && words[2] != "import")) return;
  const std::string package = is_from ? words[1] + "." : "";
  std::vector<std::string> places(roots.begin(), roots.end());
  if (package.starts_with('.')) {
    Path above = folder;
    for (auto dots = std::min(words[1].find_first_not_of('.'), words[1].size()); dots > 1; --dots)
      above /= "..";
    places = {above};
  }
  for (const auto& name : words.subspan(is_from ? 3 : 1)) {
    for (const auto& place : places) add_module(place, package + name, files);
  }
}

// The folders that `sys.path.append(HERE / "../lib")` may mean.
void add_roots(std::string_view line, const Path& folder, std::vector<std::string>& roots) {
  const std::string text = replace_all(line, "'", "\"");
  const auto pieces = split(text, '"');
  Path named;
  for (std::size_t i = 1; i < pieces.size(); i += 2) named /= pieces[i];
  roots.insert(roots.end(), {named, folder / named, folder / ".." / named});
}

// Hydra's `config_path="conf"`.
void add_config_folder(const Path& folder, std::vector<std::string>& files) {
  constexpr int most_entries = 1000;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(folder, error);
  // The folder may be the project's own, with data and the outputs of trials in it.
  const bool is_own = folder.filename() == "." || folder.filename().empty();
  for (int seen = 0; seen < most_entries && entry != end(entry); ++seen, entry.increment(error)) {
    if (is_own) entry.disable_recursion_pending();
    if (is_config(entry->path())) files.push_back(entry->path());
  }
}

std::vector<std::string> files_in_python(const Path& folder, std::string_view text,
                                         std::vector<std::string> roots) {
  std::vector<std::string> files;
  for (auto rest = text; !rest.empty();) {
    auto line = rest.substr(0, rest.find('\n'));
    if (trim(line).starts_with("from ") && contains(line, "("))
      line = rest.substr(0, rest.find(')'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (trim(line).starts_with("import ") || trim(line).starts_with("from "))
      add_imports(words_between(line, " \t\r\n,();"), folder, roots, files);
    if (contains(line, "sys.path.")) add_roots(line, folder, roots);
    if (const auto at = line.find("config_path");
        at != std::string_view::npos && contains(text, "hydra")) {
      if (const auto words = words_between(line.substr(at), "='\",) "); words.size() > 1)
        add_config_folder((folder.empty() ? "." : folder) / words[1], files);
    }
  }
  return files;
}

}  // namespace

std::vector<std::string> files_named_in(std::span<const std::string> command) {
  std::vector<std::string> files;
  for (const Path& script : script_candidates(command)) files.push_back(script);
  for (std::string before; const auto& word : command) {
    if (contains(word, " "))
      std::ranges::copy(files_in_shell_text(word), std::back_inserter(files));
    const std::size_t start = word.starts_with('-') ? word.find('=') + 1 : 0;
    const std::string flag = start > 0 ? word.substr(0, start) : before;
    if (is_read_as_config(flag, word.substr(start))) files.push_back(word.substr(start));
    before = word.starts_with('-') && start == 0 ? word : "";
  }
  return files;
}

std::vector<std::string> files_used_by(const std::string& script, std::string_view text,
                                       std::span<const std::string> roots) {
  std::vector<std::string> files;
  if (script.ends_with(".py"))
    files = files_in_python(Path(script).parent_path(), text, {roots.begin(), roots.end()});
  if (script.ends_with(".sh") || script.ends_with(".bash")) files = files_in_shell_text(text);
  for (auto& file : files) file = Path(file).lexically_normal();
  return files;
}

}  // namespace inspan

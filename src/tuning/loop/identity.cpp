#include "tuning/loop/identity.h"

#include <set>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/python_function.h"

namespace inspan {
namespace {

bool has_script_ending(const Path& file) {
  return is_one_of(file.extension().string(), ".py .sh .bash .R .r .jl .lua .pl .rb .js");
}

}  // namespace

std::vector<Path> script_candidates(std::span<const std::string> command) {
  std::vector<Path> candidates;
  for (std::size_t i = 0; i < command.size(); ++i) {
    if (const auto function = parse_function(command[i]); function && i == 0) {
      candidates.emplace_back(function->file);
    } else if (has_script_ending(command[i]) && !contains(command[i], "=")) {
      candidates.emplace_back(command[i]);
    } else if (i > 0 && command[i - 1] == "-m" && candidates.empty()) {
      const std::string module = replace_all(command[i], ".", "/");
      candidates.emplace_back(module + ".py");
      candidates.emplace_back(module + "/__main__.py");
    }
  }
  if (candidates.empty() && contains(command.front(), "/"))
    candidates.emplace_back(command.front());
  return candidates;
}

std::map<std::string, std::string> fingerprint_scripts(std::span<const std::string> command) {
  std::map<std::string, std::string> hashes;
  for (const Path& file : script_candidates(command)) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) continue;
    if (const auto content = read_file(file))
      hashes[printable(file.string())] = stable_hash(*content);
  }
  return hashes;
}

std::string default_study_name(const StudyDefinition& definition, const Path& working_folder,
                               std::size_t devices_per_trial, std::span<const Declaration> declared,
                               const std::string& more, bool is_steered) {
  std::vector<std::string> facts{working_folder,
                                 std::string(to_string(definition.objective().direction)),
                                 definition.objective().metric, std::to_string(devices_per_trial)};
  if (!definition.metric_regex.empty()) facts.push_back(definition.metric_regex);
  if (definition.keeps_best) facts.emplace_back("best");
  facts.insert(facts.end(), definition.command.begin(), definition.command.end());
  // The command holds its own ranges. The others count in any order.
  std::set<std::string> ranges;
  for (const auto& [parameter, path] : declared)
    ranges.insert(parameter.name + "=" + parameter.describe());
  facts.insert(facts.end(), ranges.begin(), ranges.end());
  // A script has had several objectives since before they could tell two studies apart.
  for (const auto& [metric, direction] : std::span(definition.objectives).subspan(1)) {
    if (!is_steered) facts.insert(facts.end(), {std::string(to_string(direction)), metric});
  }
  if (!more.empty()) facts.push_back(more);

  const auto scripts = script_candidates(definition.command);
  std::string stem = (scripts.empty() ? Path(definition.command.front()) : scripts.front()).stem();
  std::erase_if(stem, [](char c) { return !is_letter(c) && !is_digit(c) && c != '_'; });
  return fmt::format("{}-{}", stem.empty() ? "study" : stem.substr(0, 30),
                     stable_hash(join(facts, std::string_view("\0", 1))).substr(0, 8));
}

}  // namespace inspan

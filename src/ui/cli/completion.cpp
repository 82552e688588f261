#include "ui/cli/completion.h"

#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/job/job_index.h"
#include "jobs/job/job_record.h"
#include "tuning/study/catalog.h"
#include "tuning/study/schema.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

// Bash breaks words at "=" and ":", so the line is split here, and what stands up to the last of
// those is kept. Candidates may be users' text: they are quoted, or within an open quote offered
// only if that is safe.
constexpr std::string_view bash_script = R"bash(_inspan() {
  local words word quote='' kept='' line=${COMP_LINE:0:COMP_POINT}
  if [[ $line =~ ^(.*[^\\]\ )(\")([^\"]*)$ || $line =~ ^(.*[^\\]\ )(\')([^\']*)$ ]]; then
    quote=${BASH_REMATCH[2]} word=${BASH_REMATCH[3]} line=${BASH_REMATCH[1]}
  fi
  read -a words <<<"$line"
  [[ $line != *[^\\]' ' ]] || words+=("${quote:+$word}")
  word=${line##* }
  [[ ${word#--*=} =~ ^(.*[^\\])?[=:] ]] && read kept <<<"${BASH_REMATCH[0]}"
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    if [[ ! $quote ]]; then
      COMPREPLY+=("$(printf %q "${word#"$kept"}")")
    elif [[ $word != *[\"\'\\\$\`!]* ]]; then
      COMPREPLY+=("$word")
    fi
  done < <("${words[0]/#~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _inspan inspan
)bash";

constexpr std::string_view zsh_script = R"zsh(_inspan() {
  local line
  local -a found
  for line in ${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"}; do
    line=${${line//\\/\\\\}//:/\\:}
    found+=("${${line%$'\t'}/$'\t'/:}")
  done
  compset -P 1 '--*='
  if (( $#found )); then _describe inspan found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _inspan inspan
)zsh";

// Where the cursor stands among a subcommand's words.
struct Cursor {
  std::string valued_option;  // that the last word is the value of
  std::size_t operands = 0;   // before the last word
  bool is_past_options = false;
};

const CLI::Option* find_option(const Subcommand& subcommand, const std::string& word) {
  return subcommand.parser->get_option_no_throw(replace_all(word, "_", "-"));
}

Cursor find_cursor(const Subcommand& subcommand, std::span<const std::string> before) {
  Cursor cursor;
  for (const std::string& word : before) {
    if (!std::exchange(cursor.valued_option, "").empty()) continue;
    if (word == "--") return {.is_past_options = true};
    if (!word.starts_with('-')) {
      if (subcommand.takes_command && !subcommand.mixes_options) return {.is_past_options = true};
      ++cursor.operands;
    } else if (const CLI::Option* option = find_option(subcommand, word)) {
      if (option->get_items_expected_min() > 0) cursor.valued_option = option->get_name();
    }
  }
  return cursor;
}

Candidates offered(const Subcommand& subcommand, const std::string& name,
                   std::span<const std::string> words) {
  const auto offer = subcommand.offers.find(name);
  return offer == subcommand.offers.end() ? Candidates() : offer->second(words);
}

Candidates options_of(const Subcommand& subcommand, std::span<const std::string> words) {
  Candidates found = offered(subcommand, "--", words);
  for (const CLI::Option* option : subcommand.parser->get_options()) {
    if (option->get_group().empty()) continue;
    for (const auto& name : option->get_lnames()) found["--" + name] = option->get_description();
  }
  return found;
}

// It cuts an option's name off `typed`.
Candidates candidates_in(const Subcommand& subcommand, std::span<const std::string> before,
                         std::string& typed) {
  const Cursor cursor = find_cursor(subcommand, before);
  if (cursor.is_past_options) return {};
  if (!cursor.valued_option.empty()) return offered(subcommand, cursor.valued_option, before);
  const std::string place =
      subcommand.offers.contains("*") ? "*" : std::to_string(cursor.operands + 1);
  if (!typed.starts_with('-')) return offered(subcommand, place, before);
  const std::size_t equals = typed.find('=');
  if (equals == std::string::npos) return options_of(subcommand, before);
  const std::string name = typed.substr(0, equals);
  typed.erase(0, equals + 1);
  return offered(subcommand, name, before);
}

int print_script(const std::string& shell) {
  constexpr std::string_view shells = "bash zsh";
  if (!is_one_of(shell, shells)) {
    throw UsageError("inspan completion takes bash or zsh (got \"{}\"){}", shell,
                     suggestion(shell, shells));
  }
  print_result(std::string(shell == "bash" ? bash_script : zsh_script));
  return 0;
}

}  // namespace

std::string complete(std::span<const Subcommand> subcommands, std::span<const std::string> words) {
  if (words.empty()) return "";
  std::string typed = words.back();
  Candidates found;
  if (words.size() == 1 && typed.starts_with('-')) found = {{"--help", ""}, {"--version", ""}};
  for (const Subcommand& subcommand : subcommands) {
    const std::string& name = subcommand.parser->get_name();
    if (words.size() == 1) {
      found[name] = subcommand.parser->get_description();
    } else if (name == words.front()) {
      found = candidates_in(subcommand, words.subspan(1, words.size() - 2), typed);
    }
  }
  std::string lines;
  for (const auto& [word, help] : found) {
    if (word.starts_with(typed) && word == printable(word))
      lines += fmt::format("{}\t{}\n", word, shorten(printable(help), 80));
  }
  return lines;
}

Subcommand::Offer offer_words(std::string_view words) {
  Candidates found;
  for (const auto word : split(words, ' ')) found.emplace(word, "");
  return [found](std::span<const std::string> /*words*/) { return found; };
}

Subcommand::Offer offer_jobs(bool only_alive) {
  return [only_alive](std::span<const std::string> /*words*/) {
    Candidates found;
    const Path jobs = jobs_folder(current_environment());
    for (const JobRecord& job : only_alive ? jobs_under_way(jobs) : read_jobs(jobs)) {
      if (only_alive && !job.alive) continue;
      found[std::to_string(job.id)] = job.command;
      if (!job.name.empty()) found[job.name] = job.batch.empty() ? job.command : job.batch;
    }
    return found;
  };
}

Candidates offer_studies(std::span<const std::string> words) {
  std::string_view storage = default_storage;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    if (word == "--storage" && at + 1 < words.size()) storage = words[at + 1];
    if (word.starts_with("--storage=")) storage = word.substr(word.find('=') + 1);
  }
  // A key press should neither reach a server nor wait for a lock.
  const Location location = parse_storage(storage);
  if (std::error_code ignored; !std::filesystem::exists(location.file, ignored)) return {};
  const auto database = open_database(location, Access::read, [](auto) { return false; });
  Candidates found;
  database->snapshot([&] {
    if (!has_schema(*database)) return;
    for (const auto& study : all_studies(*database)) found[study.name] = study.objective().metric;
  });
  return found;
}

Subcommand add_completion(CLI::App& app) {
  auto shell = std::make_shared<std::string>();
  auto* parser = app.add_subcommand("completion", "Print the script that completes these commands");
  parser->add_option("SHELL", *shell, "bash or zsh")->required()->option_text(" ");
  parser->footer("Example, for ~/.bashrc:\n  eval \"$(inspan completion bash)\"");
  return {.parser = parser,
          .run = [shell](const auto&) { return print_script(*shell); },
          .offers = {{"1", offer_words("bash zsh")}}};
}

}  // namespace inspan

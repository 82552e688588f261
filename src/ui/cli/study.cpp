#include <fcntl.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/study/schema.h"
#include "ui/cli/completion.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/report/report.h"
#include "ui/text/console.h"
#include "ui/text/outcome_text.h"
#include "ui/text/study_text.h"

namespace inspan {
namespace {

struct StudyFlags {
  std::string action;
  std::optional<std::string> name;
  std::optional<std::string> named_by_option;
  std::string storage{default_storage};
  bool json = false;
  std::optional<std::string> format;
  std::optional<std::string> output;
  std::optional<std::size_t> top;
};

std::unique_ptr<Database> open_for_reading(const Location& location) {
  if (std::error_code ignored;
      !location.is_server() && !std::filesystem::exists(location.file, ignored)) {
    throw Error(
        "there is no database {}\nname one with --storage, or run this where the search ran",
        location.name());
  }
  return open_database(location, Access::read, [told = false](Clock::duration waited) mutable {
    if (waited > 3s && !std::exchange(told, true)) print_note("waiting for the database");
    return waited < 2min;
  });
}

// Empty for a database that no search has written to.
std::vector<StoredStudy> studies_in(Database& database) {
  return has_schema(database) ? all_studies(database) : std::vector<StoredStudy>();
}

void list_studies(Database& database, bool json) {
  std::vector<ListedStudy> listed;
  database.insist([&] {
    listed.clear();
    database.snapshot([&] {
      for (const auto& study : studies_in(database))
        listed.emplace(listed.begin(), study, overview_of(database, study));
    });
  });
  print_result(json ? dump_json(study_list_json(listed), 2) + "\n" : study_list(listed));
}

StudyResults read_study(Database& database, const std::optional<std::string>& name,
                        CurveDetail curves) {
  const auto studies = studies_in(database);
  if (studies.empty()) throw Error("{} has no studies", database.location().name());
  const auto found = name ? std::ranges::find(studies, *name, &StoredStudy::name) : studies.begin();
  if (found == studies.end()) {
    std::vector<std::string> names;
    for (const auto& study : studies) names.push_back(study.name);
    throw Error("{} has no study \"{}\"{}\nsee inspan study list", database.location().name(),
                name.value_or(""), suggestion(name.value_or(""), names));
  }
  if (!name && studies.size() > 1)
    print_note(fmt::format("{} is the newest of {} studies", found->name, studies.size()));
  return read_results(database, *found, curves);
}

void print_best(const StudyResults& results, bool json) {
  const StudyOutcome outcome = outcome_of(results);
  if (outcome.best == nullptr)
    throw Error("no trial of study {} is complete; it has {}", results.study.name,
                state_counts(results));
  print_result(json ? dump_json(best_json(outcome), 2) + "\n" : facts_text(best_facts(outcome)));
}

void print_table(const StudyResults& results, std::size_t most) {
  print_result(study_table(results, most));
  for (const auto& [label, text] : caveat_facts(outcome_of(results)))
    print_message(labelled(label, text));
}

void deliver(const std::string& text, const Path& file, const Location& source) {
  if (file == "-") return print_result(text);
  std::error_code ignored;
  if (std::filesystem::equivalent(file, source.file, ignored))
    throw UsageError("--output {} is the database itself", file.string());
  if (file.has_parent_path()) make_folders(file.parent_path());
  // A device, a pipe or a link has to stay what it is.
  const auto status = std::filesystem::symlink_status(file, ignored);
  const bool is_plain =
      !std::filesystem::exists(status) || std::filesystem::is_regular_file(status);
  if (is_plain) {
    replace_file(file, text, Durability::cached);
  } else if (!write_all(open_file(file, O_WRONLY | O_TRUNC).get(), text)) {
    throw_errno("write " + file.string());
  }
  print_note("wrote " + file.string());
}

void check_flags(const StudyFlags& flags) {
  const std::vector<std::string> actions{"list", "show", "best", "export", "report"};
  if (std::ranges::count(actions, flags.action) == 0) {
    throw UsageError("inspan study takes list, show, best, export or report (got \"{}\"){}",
                     flags.action, suggestion(flags.action, actions));
  }
  const auto only_for = [&](bool is_given, const char* option, const char* takers) {
    if (is_given && !is_one_of(flags.action, takers))
      throw UsageError("inspan study {} takes no {}", flags.action, option);
  };
  only_for(flags.name || flags.named_by_option, "study name", "show best export report");
  only_for(flags.json, "--json", "list show best export");
  only_for(flags.format.has_value(), "--format", "export");
  only_for(flags.output.has_value(), "--output", "export report");
  only_for(flags.top.has_value(), "--top", "show");
  if (const std::string format = flags.format.value_or("csv"); !is_one_of(format, "csv json")) {
    throw UsageError("--format must be csv or json (got \"{}\"){}", format,
                     suggestion(format, "csv json"));
  }
}

int study(const StudyFlags& flags) {
  check_flags(flags);
  const auto database = open_for_reading(parse_storage(flags.storage));
  if (flags.action == "list") {
    list_studies(*database, flags.json);
    return 0;
  }
  const bool json = flags.format ? flags.format == "json"
                                 : flags.json || flags.output.value_or("").ends_with(".json");
  CurveDetail curves = flags.action == "report" ? CurveDetail::outline : CurveDetail::none;
  if (flags.action == "export" && json) curves = CurveDetail::whole;
  StudyResults results;
  database->insist([&] {
    database->snapshot([&] {
      results = read_study(*database, flags.name ? flags.name : flags.named_by_option, curves);
    });
  });
  if (const auto& objectives = results.study.objectives; objectives.size() > 1) {
    print_note(fmt::format("this study has {} objectives; trials are ranked by the first, {}",
                           objectives.size(), objectives.front().metric));
  }

  if (flags.action == "best") {
    print_best(results, json);
  } else if (flags.action == "report") {
    deliver(report_page(results),
            flags.output.value_or(file_name_for(results.study.name) + ".html"), results.location);
  } else if (json && flags.top) {
    print_result(dump_json(outcome_json(outcome_of(results), top_trials(results, *flags.top)), 2) +
                 "\n");
  } else if (json) {
    deliver(dump_json(study_json(results, curves == CurveDetail::whole), 2) + "\n",
            flags.output.value_or("-"), results.location);
  } else if (flags.action == "export") {
    deliver(study_csv(results), flags.output.value_or("-"), results.location);
  } else {
    print_table(results, flags.top.value_or(SIZE_MAX));
  }
  return 0;
}

}  // namespace

Subcommand add_study(CLI::App& app) {
  auto flags = std::make_shared<StudyFlags>();
  auto* parser = app.add_subcommand("study", "List, show, export or chart the results of searches");
  const auto option = [&](const char* names, auto& target, const char* value, const char* help) {
    return parser->add_option(names, target, help)->option_text(value);
  };
  option("ACTION", flags->action, " ", "list, show, best, export or report")->required();
  option("STUDY", flags->name, " ", "Its name (default: the newest)");
  option("--study", flags->named_by_option, "NAME", "The same");
  option("--storage", flags->storage, "URL", "As for inspan tune (default inspan-runs/studies.db)");
  parser->add_flag("--json", flags->json, "Print JSON");
  option("--top", flags->top, "N", "show: only the N best trials")->transform(is_count());
  option("--format", flags->format, "NAME", "export: csv (the default) or json");
  option("-o,--output", flags->output, "FILE",
         "export, report: where to write (a report's default: STUDY.html)");
  parser->footer(
      "Examples:\n  inspan study show --top 10\n  inspan study export -o trials.csv\n"
      "  inspan study report my-study --storage sqlite:///optuna.db");
  return {.parser = parser,
          .run = [flags](const auto&) { return study(*flags); },
          .offers = {{"1", offer_words("list show best export report")},
                     {"2", offer_studies},
                     {"--study", offer_studies},
                     {"--format", offer_words("csv json")}}};
}

}  // namespace inspan

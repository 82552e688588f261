#include <fcntl.h>

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/study/repeats.h"
#include "ui/cli/completion.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/stored_studies.h"
#include "ui/cli/study_delete.h"
#include "ui/cli/study_repeat.h"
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
  RepeatFlags repeat;
  bool yes = false;
};

void list_studies(Database& database, bool json) {
  std::vector<ListedStudy> listed;
  database.insist([&] {
    listed.clear();
    database.snapshot([&] {
      for (const auto& study : searches_in(database))
        listed.emplace(listed.begin(), study, overview_of(database, study));
    });
  });
  print_result(json ? dump_json(study_list_json(listed), 2) + "\n" : study_list(listed));
}

void print_best(const StudyResults& results, bool json) {
  const StudyOutcome outcome = outcome_of(results);
  if (std::ranges::none_of(results.trials, &Trial::is_complete))
    throw Error("no trial of study {} is complete; it has {}", results.study.name,
                state_counts(results));
  if (outcome.best == nullptr) throw Error("{}", why_no_best(results));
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
  const std::vector<std::string> actions{"list",   "show",   "best",  "export",
                                         "report", "repeat", "delete"};
  if (std::ranges::count(actions, flags.action) == 0) {
    throw UsageError(
        "inspan study takes list, show, best, export, report, repeat or delete (got \"{}\"){}",
        flags.action, suggestion(flags.action, actions));
  }
  const auto only_for = [&](bool is_given, const char* option, const char* takers) {
    if (is_given && !is_one_of(flags.action, takers))
      throw UsageError("inspan study {} takes no {}", flags.action, option);
  };
  only_for(flags.name || flags.named_by_option, "study name",
           "show best export report repeat delete");
  only_for(flags.json, "--json", "list show best export repeat");
  only_for(flags.format.has_value(), "--format", "export");
  only_for(flags.output.has_value(), "--output", "export report");
  only_for(flags.top.has_value(), "--top", "show repeat");
  only_for(!flags.repeat.varied.empty(), "--vary", "repeat");
  only_for(flags.repeat.times.has_value(), "-n", "repeat");
  only_for(flags.repeat.function.has_value(), "--function", "repeat");
  only_for(flags.repeat.devices.has_value(), "--devices", "repeat");
  only_for(flags.repeat.parallel.has_value(), "--parallel", "repeat");
  only_for(flags.yes, "--yes", "delete");
  if (const std::string format = flags.format.value_or("csv"); !is_one_of(format, "csv json")) {
    throw UsageError("--format must be csv or json (got \"{}\"){}", format,
                     suggestion(format, "csv json"));
  }
}

int study(const StudyFlags& flags) {
  check_flags(flags);
  const auto name = flags.name ? flags.name : flags.named_by_option;
  if (flags.action == "delete") {
    if (!name) throw UsageError("name the study to delete; see inspan study list");
    return delete_named_study(parse_storage(flags.storage), *name, flags.yes);
  }
  auto database = open_existing(parse_storage(flags.storage));
  if (flags.action == "list") {
    list_studies(*database, flags.json);
    return 0;
  }
  const bool json = flags.format ? flags.format == "json"
                                 : flags.json || flags.output.value_or("").ends_with(".json");
  CurveDetail curves =
      is_one_of(flags.action, "report repeat") ? CurveDetail::outline : CurveDetail::none;
  if (flags.action == "export" && json) curves = CurveDetail::whole;
  StudyResults results;
  std::vector<StudyResults> repeats;
  database->insist([&] {
    database->snapshot([&] {
      results = read_results(*database, find_study(*database, name), curves);
      repeats.clear();
      if (flags.action != "report") return;
      for (const StoredStudy& each : repeats_of(*database, results.study))
        repeats.push_back(read_results(*database, each, CurveDetail::none));
    });
  });
  if (flags.action == "repeat") {
    database.reset();
    // The runs start in the search's own folder.
    if (!results.location.is_server())
      results.location.file = std::filesystem::absolute(results.location.file);
    RepeatFlags repeat = flags.repeat;
    repeat.top = flags.top;
    repeat.json = json;
    return repeat_best(results, repeat);
  }

  if (flags.action == "best") {
    print_best(results, json);
  } else if (flags.action == "report") {
    deliver(report_page(results, repeats),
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
  auto* parser =
      app.add_subcommand("study", "List, show, export, chart, repeat or delete searches");
  const auto option = [&](const char* names, auto& target, const char* value, const char* help) {
    return parser->add_option(names, target, help)->option_text(value);
  };
  option("ACTION", flags->action, " ", "list, show, best, export, report, repeat or delete")
      ->required();
  option("STUDY", flags->name, " ", "Its name (default: the newest)");
  option("--study", flags->named_by_option, "NAME", "The same");
  option("--storage", flags->storage, "URL", "As for inspan tune (default inspan-runs/studies.db)");
  parser->add_flag("--json", flags->json, "Print JSON");
  option("--top", flags->top, "N", "show, repeat: only the N best trials (repeat: 3)")
      ->transform(is_count());
  RepeatFlags& repeat = flags->repeat;
  option("--vary", repeat.varied, "NAME=RANGE",
         "repeat: once for each value, such as 'seed=int(1,5)'")
      ->allow_extra_args(false);
  option("-n,--times", repeat.times, "N", "repeat: so many times, if nothing is varied (default 5)")
      ->transform(is_count());
  option("--function", repeat.function, "FILE.py:NAME",
         "repeat: the objective, for a study that a script has made");
  option("--devices", repeat.devices, "LIST", "repeat: the pool to lease from");
  option("--parallel", repeat.parallel, "K", "repeat: at most K runs at once")
      ->transform(is_count());
  parser->add_flag("-y,--yes", flags->yes, "delete: do not ask");
  option("--format", flags->format, "NAME", "export: csv (the default) or json");
  option("-o,--output", flags->output, "FILE",
         "export, report: where to write (a report's default: STUDY.html)");
  parser->footer(
      "Examples:\n  inspan study show --top 10\n  inspan study export -o trials.csv\n"
      "  inspan study repeat --top 3 --vary 'seed=int(1,5)'\n"
      "  inspan study report my-study --storage sqlite:///optuna.db");
  return {.parser = parser,
          .run = [flags](const auto&) { return study(*flags); },
          .offers = {{"1", offer_words("list show best export report repeat delete")},
                     {"2", offer_studies},
                     {"--study", offer_studies},
                     {"--format", offer_words("csv json")}}};
}

}  // namespace inspan

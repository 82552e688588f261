#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/loop/search.h"
#include "tuning/loop/trial_job.h"
#include "tuning/sweep/sweep.h"
#include "ui/cli/completion.h"
#include "ui/cli/earlier_studies.h"
#include "ui/cli/subcommand.h"
#include "ui/cli/tune_flags.h"
#include "ui/cli/tune_launch.h"
#include "ui/cli/tune_options.h"
#include "ui/cli/tune_script.h"
#include "ui/text/check_text.h"
#include "ui/text/outcome_text.h"
#include "ui/text/search_view.h"

namespace inspan {
namespace {

StudyOutcome outcome_of_search(const SearchOptions& options, const SearchResult& result) {
  StudyOutcome outcome = outcome_of(result.results);
  for (const auto& warning : result.warnings) outcome.caveats.push_back({.text = warning});
  if (outcome.best == nullptr || !outcome.best->point) return outcome;
  const Trial& best = *outcome.best;
  if (std::error_code ignored; options.command.uses_trial_folder() || options.hosted) {
    std::filesystem::create_directories(rerun_folder(result.study, best.number), ignored);
  }
  // Optuna has run it.
  if (best.reproduce.empty())
    outcome.reproduce = reproducing_command(options, result.study, best.number, best.settings);
  return outcome;
}

int report_search(const TuneFlags& flags, const SearchOptions& options, const Pool& pool,
                  const SearchResult& result, SearchView& view, Launcher& launcher) {
  const StudyOutcome outcome = outcome_of_search(options, result);
  const std::string failures = failure_summary(result.results, noun_for(pool.machine().kind()));
  if (!failures.empty()) view.note(failures);
  if (result.stop_signal != 0 && flags.fresh && options.hosted &&
      !options.hosted->is_reproducible) {
    view.note(fmt::format("stopped; with study=\"{}\", the same call resumes the search",
                          result.study.name));
  } else if (result.stop_signal != 0) {
    view.note("stopped; the same command resumes the search");
  }
  const std::string summary = outcome.best != nullptr ? facts_text(best_facts(outcome)) : "";
  view.log(summary);
  if (flags.json) {
    for (const auto& [label, text] : caveat_facts(outcome)) print_message(labelled(label, text));
  }
  print_result(flags.json ? dump_json(outcome_json(outcome, all_trials(result.results)), 2) + "\n"
                          : summary);
  if (result.stop_signal != 0) return launcher.stopped_by(result.stop_signal);
  const bool has_results = std::ranges::any_of(result.results.trials, &Trial::is_complete);
  if (result.error.empty() && has_results && !options.definition.objective().ranks_trials()) {
    view.note(
        "the search names no metric, so no trial is the best; --minimize or --maximize would");
    return 0;
  }
  if (outcome.best == nullptr && outcome.budget)
    view.note("spent " + describe_spending(outcome.budget->second, outcome.budget->first));
  if (result.error.empty() && (outcome.best != nullptr || options.total == 0)) return 0;
  view.fail(result.error.empty() ? why_no_best(result.results) : result.error);
  return 1;
}

int check_and_report(const TuneFlags& flags, const SearchOptions& options, const Pool& pool,
                     SearchView& view, Launcher& launcher) {
  const TrialCheck check =
      check_trial(options, pool, [&](const std::string& text) { view.note(text); });
  const std::string& metric = options.metric.name;
  print_result(flags.json ? dump_json(check_json(check, metric), 2) + "\n"
                          : check_text(check, metric));
  if (check.stop_signal != 0) return launcher.stopped_by(check.stop_signal);
  if (check.failure.empty()) return 0;
  view.fail(check.failure);
  return 1;
}

int tune(TuneFlags& flags, const CLI::App& parser, const std::vector<std::string>& command) {
  finish_tune_flags(parser, flags);
  if (flags.check && flags.launch.detach)
    throw UsageError("--check shows what it finds, so it does not go with --detach");
  if (!flags.host && is_search_script(flags, command))
    return run_search_script(flags, parser, command);
  const auto host = flags.host ? std::make_unique<ScriptHost>(Fd(*flags.host)) : nullptr;
  SearchOptions options =
      to_search_options(flags, command, host ? &host->search() : nullptr, print_warning);
  // A job that it follows may be the one that makes the earlier study.
  const bool learns_later = flags.job.waits_for_others();
  if (!learns_later) learn_from_studies(flags.earlier_studies, options, print_note);
  if (options.is_steered() && !flags.check) {
    host->take_turn_at(options.storage.home() / ".locks" / file_name_for(options.study_name),
                       [](const std::string& text) { print_message(labelled("inspan", text)); });
  }
  return launch_search(flags, options, [&](const LaunchedSearch& search) {
    const auto& [pool, view, launcher] = search;
    if (learns_later)
      learn_from_studies(flags.earlier_studies, options,
                         [&](const auto& text) { view.note(text); });
    if (flags.check) return check_and_report(flags, options, pool, view, launcher);
    const SearchResult result = run_search(options, pool, view, host.get());
    return report_search(flags, options, pool, result, view, launcher);
  });
}

}  // namespace

Subcommand add_tune(CLI::App& app) {
  auto flags = std::make_shared<TuneFlags>();
  auto* parser =
      app.add_subcommand("tune", "Search hyperparameters, with exclusive devices for each trial");
  add_tune_options(*parser, *flags);
  parser->usage(
      "inspan tune [OPTIONS] SEARCH.py [ARG...]\n"
      "inspan tune (-n TOTAL|--budget AMOUNT) (--minimize|--maximize) METRIC [OPTIONS] [--] "
      "COMMAND...\n"
      "inspan tune (-n TOTAL|--budget AMOUNT) (--minimize|--maximize) METRIC [OPTIONS] "
      "FILE.py:FUNCTION\n"
      "inspan tune [OPTIONS] SWEEP.yaml");
  parser->footer(
      "SEARCH.py is a script that starts a search with Optuna, Ray Tune, W&B or Hydra.\n"
      "In COMMAND, a value may be uniform(a,b[,step]), loguniform(a,b), int(a,b[,step]),\n"
      "logint(a,b) or choice(x,y,...), and {trial_dir} is the trial's own folder.\n"
      "{config:FILE} is the trial's copy of a YAML or JSON file, which may hold ranges.\n\n"
      "Examples:\n"
      "  inspan tune search.py\n"
      "  inspan tune -n 100 --minimize val_loss -- \\\n"
      "      python train.py --lr 'loguniform(1e-5,1e-1)' --batch-size 'choice(32,64,128)'\n"
      "  inspan tune --budget 10 --resumable --maximize acc --require 'latency<=5' -- \\\n"
      "      python train.py --lr 'loguniform(1e-5,1e-1)' --out '{trial_dir}'\n"
      "  inspan tune -n 100 --minimize loss --prune asha --warm search.py:objective");
  return {.parser = parser,
          .run = [flags, parser](const auto& command) { return tune(*flags, *parser, command); },
          .takes_command = true,
          .is_command_file = is_sweep_file,
          .offers = {{"--sampler", offer_words("auto gp tpe random grid")},
                     {"--prune", offer_words("auto asha median none")},
                     {"--result", offer_words("last best")},
                     {"--study", offer_studies},
                     {"--after", offer_jobs(true)},
                     {"--after-any", offer_jobs(true)},
                     {"--from-study", offer_studies}}};
}

}  // namespace inspan

#include "ui/cli/tune_options.h"

#include <CLI/CLI.hpp>

#include "base/numbers.h"
#include "base/text.h"

namespace inspan {

void add_tune_options(CLI::App& parser, TuneFlags& flags) {
  const auto option = [&](const char* names, auto& target, const char* value, const char* help) {
    return parser.add_option(names, target, help)->option_text(value);
  };
  option("-n,--trials", flags.total, "TOTAL", "How many trials the study should have in all")
      ->transform(is_count());
  option("--budget", flags.budget, "AMOUNT",
         "Spend so many full trainings, or device time such as 12h");
  const auto repeatable = [&](const char* names, auto& target, const char* value,
                              const char* help) {
    option(names, target, value, help)->allow_extra_args(false);
  };
  repeatable("--minimize", flags.minimize, "METRIC", "A metric to make small");
  repeatable("--maximize", flags.maximize, "METRIC", "A metric to make large");
  repeatable("--require", flags.constraints, "METRIC<=LIMIT", "Count only trials that meet this");
  option("--metric-regex", flags.metric_regex, "REGEX",
         "Read the metric from this pattern's group");
  option("--result", flags.result, "WHICH",
         "A trial's result is its last value (the default) or its best");
  option("--param", flags.params, "NAME=RANGE", "Declare a parameter beside the command")
      ->allow_extra_args(false);
  option("--space", flags.space, "FILE", "Declare them in a YAML or JSON file");
  option("--try", flags.tries, "NAME=VALUE,...", "Run this configuration first, and look near it")
      ->allow_extra_args(false);
  repeatable("--from-study", flags.earlier_studies, "NAME",
             "Learn from an earlier search on other data or code");
  option("--sampler", flags.sampler, "NAME", "auto (the default), gp, tpe, random or grid");
  option("--prune", flags.prune, "NAME",
         "Stop poor trials early: auto (with --budget), asha, median or none");
  parser.add_flag("--resumable", flags.resumable,
                  "The script goes on from its checkpoint, so pause trials");
  option("--reports", flags.reports, "N", "How often a full training gives the metric")
      ->transform(is_count());
  option("--keep-best", flags.keep_best, "K", "Remove large files, but for the K best trials'")
      ->transform(is_count());
  add_duration(
      parser, "--timeout", [&flags](auto time) { flags.timeout = time; },
      "Stop the whole search after so long");
  option("--seed", flags.seed, "S", "Make the sampler repeatable");
  option("--parallel", flags.parallel, "K", "Run at most K trials at once")->transform(is_count());
  const auto read_packing = [&flags](const std::string& text) {
    const auto count = parse_integer(text).value_or(0);
    flags.packs_by_load = text == "auto";
    if (!flags.packs_by_load && (count < 1 || count > 1'000'000'000))
      throw UsageError("--per-gpu must be a count of 1 or more, or auto (got \"{}\")", text);
    flags.per_device = flags.packs_by_load ? 1 : count;
  };
  parser
      .add_option_function<std::string>("--per-gpu", read_packing,
                                        "Pack K trials on each device, or as many as help: auto")
      ->option_text("K|auto");
  parser.add_flag("--warm", flags.warm, "Start Python and PyTorch once, not in each trial");
  option("--python", flags.python, "PROGRAM", "Run a .py file or a function with this Python");
  option("--study", flags.study, "NAME", "Name the study (default: from the command)");
  option("--storage", flags.storage, "URL",
         "postgresql://..., sqlite:///FILE or a path (default inspan-runs/studies.db)");
  auto* fresh = parser.add_flag("--new", flags.fresh, "Start a new study, and keep the old one");
  parser.add_flag("--resume", flags.resume, "Resume although the script or the space has changed")
      ->excludes(fresh)
      ->option_text(" ");
  fresh->option_text(" ");
  parser.add_flag("--retry-failed", flags.retry_failed, "Run the study's failed trials again");
  parser.add_flag("--check", flags.check,
                  "Run one trial up to its first values, and show what is read");
  option("--log-file", flags.log_file, "FILE", "Also append a line a trial to this file");
  parser.add_flag("--json", flags.json, "Print the best trial and all others as JSON");
  // For the Python package alone.
  parser.add_option("--host", flags.host)->group("");
  parser.add_option("--caller", flags.launch.caller)->group("");
  flags.launch.add_to(parser);
  flags.launch.add_snapshot_to(parser);
  flags.job.add_to(parser);
}

void finish_tune_flags(const CLI::App& parser, TuneFlags& flags) {
  auto smaller = flags.minimize.begin();
  auto larger = flags.maximize.begin();
  flags.objectives.clear();
  for (const CLI::Option* option : parser.parse_order()) {
    if (option->check_lname("minimize") && smaller != flags.minimize.end())
      flags.objectives.push_back({*smaller++, Direction::minimize});
    if (option->check_lname("maximize") && larger != flags.maximize.end())
      flags.objectives.push_back({*larger++, Direction::maximize});
  }
  Json for_trials;
  for (const Json given = given_options(parser); const auto& [name, values] : given.items()) {
    if (is_one_of(name,
                  "gpus devices single cpu memory min-memory allow-busy time-limit stall-timeout "
                  "idle-timeout grace max-restarts metric-regex result param space per-gpu warm "
                  "python parallel")) {
      for_trials[name] = values;
    }
  }
  flags.trial_options = option_words(for_trials);
}

}  // namespace inspan

#include "tuning/loop/trial_remarks.h"

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {

Remarks early_remarks_on(const TrialRun& run, const SearchOptions& options) {
  const auto twin = run.recorder().sources().held_out_twin();
  if (!twin || options.metric.regex || options.metric.is_returned) return {};
  const std::string text = fmt::format(
      "{0} seems to be measured on training batches, and the script also gives {1}\n"
      "to rank trials on held-out data, use --{2} {1}",
      options.metric.name, printable(*twin), to_string(options.definition.objective().direction));
  return {{"held out", {Remark::Weight::lasting, text}}};
}

Remarks remarks_on(const TrialRun& run, const Trial& trial, const SearchOptions& options,
                   std::string_view study_source) {
  const TrialRecorder& recorder = run.recorder();
  Remarks remarks = trial.is_complete() ? early_remarks_on(run, options) : Remarks();
  for (const auto& text : recorder.warnings()) remarks[text].text = printable(text);
  if (!trial.is_complete()) return remarks;
  const TrialMetrics& sources = recorder.sources();
  const std::string_view source = sources.source().id();
  const std::string& metric = options.metric.name;
  if (const auto origin = recorder.fallback_in_use()) {
    remarks["fallback"] = {Remark::Weight::note, fmt::format("{} is {}", metric, *origin)};
  }
  if (recorder.has_given_a_value() && !options.metric.is_returned) {
    remarks["source"] = {Remark::Weight::note,
                         fmt::format("{} is read from {}", metric, describe_source(source))};
    if (is_other_source(source, study_source)) {
      remarks["other source"] = {
          Remark::Weight::lasting,
          fmt::format(
              "trial {} has its {} from {}, but earlier trials from {}, so they may not compare",
              trial.number, metric, describe_source(source), describe_source(study_source))};
    }
  }
  if (const auto& ambiguity = sources.printed().ambiguity();
      source == printed_source && !ambiguity.empty()) {
    remarks["ambiguity"].text =
        fmt::format("a line of trial {} was skipped because {}", trial.number, ambiguity);
  }
  const bool prunes = options.scheduler.kind != Scheduler::Kind::none;
  if (!prunes && !options.is_steered() && recorder.has_asked_about_pruning()) {
    remarks["pruning"].text =
        "the objective calls should_prune, which is never true without --prune";
  }
  const Scheduler& scheduler = options.scheduler;
  const std::size_t reports = recorder.curve().reports();
  if (prunes && reports < 2 && options.definition.objectives.size() > 1) {
    remarks["pruning"].text = fmt::format(
        "trials are pruned by the curve of the first objective, but trial {} gave {} only once\n"
        "if another objective comes with each epoch, name that one first",
        trial.number, metric);
  } else if (prunes && reports < 2 && scheduler.budget.is_set()) {
    remarks["pruning"] = {
        Remark::Weight::note,
        fmt::format("trial {} gave {} only at its end, so each trial is trained in full; with a "
                    "value for each epoch, the budget would go much further",
                    trial.number, metric)};
  } else if (prunes && reports < 2) {
    remarks["pruning"].text = fmt::format(
        "--prune needs a curve, but trial {} gave {} only at its end", trial.number, metric);
  }
  // A script may stop early by itself, or add a last line.
  if (scheduler.reports > 0 &&
      (2 * reports > 3 * scheduler.reports || 3 * reports < 2 * scheduler.reports)) {
    remarks["reports"].text = fmt::format(
        "--reports is {}, but trial {} gave {} {}; if others do too, the longest counts as a full "
        "training",
        scheduler.reports, trial.number, metric, count_of(reports, "time"));
  }
  for (const auto& name : recorder.unused_fixed_names()) {
    remarks["fixed " + name].text = fmt::format(
        "trial {} was to try a value for \"{}\", but never asked for it", trial.number, name);
  }
  return remarks;
}

}  // namespace inspan

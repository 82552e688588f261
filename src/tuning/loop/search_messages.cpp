#include "tuning/loop/search_messages.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/loop/shared_files.h"
#include "tuning/study/caveats.h"

namespace inspan {

void SearchMessages::say_once(const std::string& topic, const Remark& remark) {
  if (!topics_.insert(topic).second) return;
  if (remark.weight == Remark::Weight::note) return note(remark.text);
  warn(remark.text);
  if (remark.weight == Remark::Weight::lasting) lasting_.push_back(remark.text);
}

void SearchMessages::announce(const StudyWriter& writer) {
  if (const auto& hosted = options_.hosted) {
    for (const auto& text : hosted->notes) note(text);
    for (const auto& text : hosted->warnings) say_once(text, {Remark::Weight::lasting, text});
  }
  const Study& study = writer.study();
  const std::string subject = fmt::format("study {} in {}", study.name, options_.storage.name());
  if (!study.relative.empty()) {
    note(fmt::format(
        "study {0} has run this command with other ranges or parameters, and a new one starts\n"
        "to keep its results and go on with it, pass --study {0} --resume",
        shell_line(std::array{study.relative})));
  }
  if (!study.resumed) return note(subject);
  const Budget& budget = options_.scheduler.budget;
  const bool has_total = options_.total != endless && options_.repeats.empty();
  note(fmt::format("resuming {}: {}{} trials are done{}", subject, writer.cache().counts().finished,
                   has_total ? fmt::format(" of {}", options_.total) : "",
                   budget.is_set()
                       ? ", for " + describe_spending(writer.chooser().pacer().spending(), budget)
                       : ""));
  if (!study.changes.empty())
    note("its results are kept, with these changes:\n" + join(study.changes, "\n"));
  if (study.command_changed) warn("this study last ran with a different command");
  if (options_.retries_failed)
    note(fmt::format("{} will be run again", count_of(writer.retried(), "failed trial")));
}

void SearchMessages::code_changed(const std::vector<std::string>& files,
                                  const std::string& version) {
  const std::string names = shorten(join(files, ", "), 200);
  say_once("edited " + names,
           {.text = fmt::format(
                "{} {} changed, so new trials run another version of the code{}{}", names,
                files.size() == 1 ? "has" : "have", version.empty() ? "" : ", " + version,
                options_.snapshot.empty()
                    ? "\nwith --snapshot, a search keeps the code that it started with"
                    : "")});
}

void SearchMessages::trial_ended(const TrialRun& run, const Trial& trial,
                                 const StudyWriter& writer) {
  for (const auto& [topic, remark] : remarks_on(run, trial, options_, writer.metric_source()))
    say_once(topic, remark);
  // Fewer often tie by chance. The result says so all the same.
  constexpr std::size_t fewest_tied = 4;
  const Trial* best = writer.cache().best();
  if (options_.repeats.empty() && trial.can_be_best() && best != nullptr &&
      trial.values == best->values && best != &trial && !topics_.contains("tie")) {
    if (const auto tie =
            describe_tie(writer.cache().trials(), *best, options_.metric.name, fewest_tied))
      say_once("tie", {.text = *tie});
  }
  if (const std::string failure = run.failure_to_resume(); !failure.empty()) {
    const Path log = log_file(writer.study().trial_folder(trial.number), run.failed_rank());
    last_failure_to_resume_ =
        fmt::format("trial {} could not go on from its checkpoint, and stays paused: {}\nlog: {}",
                    trial.number, failure, log.string());
    warn(last_failure_to_resume_);
    if (topics_.insert("resume failed").second) lasting_.push_back(last_failure_to_resume_);
  }
  if (trial.state == TrialState::fail && first_failure_.empty()) {
    const Path log = log_file(writer.study().trial_folder(trial.number), run.failed_rank());
    first_failure_ =
        fmt::format("\ntrial {}: {}\nlog: {}", trial.number, trial.failure, log.string());
  }
}

void SearchMessages::look_at_plan(const StudyWriter& writer, std::size_t running) {
  const Scheduler& scheduler = options_.scheduler;
  if (!scheduler.plans()) return;
  const StudyState state = writer.state();
  if (state.next == NextStep::Kind::wait && state.counts.complete == 0 && scheduler.reports == 0 &&
      running > 0 && running < options_.parallel && state.room_in_total() > 0) {
    say_once("length", {Remark::Weight::note,
                        "more trials start once one has shown how long a training is; with "
                        "--reports N they need not wait"});
  }
  if (scheduler.budget.seconds > 0 && state.counts.complete == 0 && running > 0 &&
      !topics_.contains("overspent")) {
    const Spending spending = writer.chooser().pacer().spending();
    if (part_spent(spending, scheduler.budget) > 1) {
      say_once("overspent", {Remark::Weight::lasting,
                             "the budget was spent before any trial had ended, and the running "
                             "ones are trained to their end all the same\n"
                             "for so small a budget, run fewer at once with --parallel"});
    }
  }
  if (!topics_.contains("started over") && writer.chooser().pacer().has_seen_start_over()) {
    say_once("started over",
             {Remark::Weight::lasting,
              "a paused trial started again from the beginning, so trials are no longer paused\n"
              "to be resumable, the script has to save a checkpoint in INSPAN_TRIAL_DIR or "
              "{trial_dir} with each report, and load it at its start"});
  }
}

void SearchMessages::compare_files(std::list<TrialRun>& runs) {
  for (TrialRun& run : runs) {
    if (!run.take_file_news()) continue;
    for (const TrialRun& other : runs) {
      const auto file = &other != &run ? file_in_common(run.written_files(), other.written_files())
                                       : std::nullopt;
      if (!file) continue;
      return say_once("shared file",
                      {Remark::Weight::lasting,
                       describe_shared_file(*file, run.trial().number, other.trial().number)});
    }
  }
}

Instant SearchMessages::look_at(std::list<TrialRun>& runs) {
  const bool compares_files = runs.size() > 1 && !topics_.contains("shared file");
  if (!runs.empty() && Clock::now() >= next_look_) {
    const Instant start = Clock::now();
    for (TrialRun& run : runs) {
      if (compares_files) run.look_at_files();
      if (run.recorder().curve().reports() < 2 || topics_.contains("held out")) continue;
      for (const auto& [topic, remark] : early_remarks_on(run, options_)) say_once(topic, remark);
    }
    // Often at first, and never for more than a hundredth of the time.
    const Clock::duration usual = ++looks_ < 20 ? 500ms : 10s;
    next_look_ = Clock::now() + std::max(usual, 100 * (Clock::now() - start));
  }
  if (compares_files) compare_files(runs);
  return runs.empty() ? never : next_look_;
}

std::string SearchMessages::conclude(const StudyWriter& writer, std::size_t left_out,
                                     bool is_stopping) const {
  const TrialCache& cache = writer.cache();
  std::string error;
  if (writer.cannot_resume()) {
    error = "one paused trial after another fails as it resumes\n" + last_failure_to_resume_ +
            "\nonce the script is repaired, the same command with --resume goes on with them";
  } else if (left_out == 1) {
    error = "the first trial failed, and is left out of the total" + first_failure_;
  } else if (left_out > 1) {
    error = fmt::format("the first {} trials all failed, and are left out of the total{}", left_out,
                        first_failure_);
  } else if (writer.state().has_reached_target) {
    note(fmt::format("{} has reached its target", options_.metric.name));
  } else if (writer.state().is_exhausted && cache.waiting().size() <= writer.state().unusable &&
             !is_stopping) {
    note(fmt::format("the space is exhausted: every configuration has been tried, in {}",
                     count_of(cache.counts().finished, "trial")));
  }
  const std::size_t paused = writer.chooser().pacer().resumable_count();
  if (paused > 0 && !is_stopping && error.empty()) {
    note(fmt::format("{} {} paused; with a larger {}, the same command goes on",
                     count_of(paused, "trial"), paused == 1 ? "stays" : "stay",
                     options_.scheduler.budget.is_set() ? "--budget" : "-n"));
  }
  const auto is_untried = [&](std::size_t place) { return !cache.trials()[place].fixed.empty(); };
  if (!options_.tries.empty() && !is_stopping && std::ranges::any_of(cache.waiting(), is_untried))
    note("a configuration from --try has not run; raise -n to run it");
  return error;
}

}  // namespace inspan

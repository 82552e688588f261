#include "tuning/loop/search.h"

#include <algorithm>
#include <list>

#include "base/text.h"
#include "jobs/launch/job_control.h"
#include "machine/lease/slots.h"
#include "tuning/loop/study_writer.h"
#include "tuning/loop/trial_job.h"

namespace inspan {
namespace {

// What the user should know about a trial that has ended, by topic.
std::map<std::string, std::string> remarks_on(const TrialRun& run, const Trial& trial,
                                              const SearchOptions& options) {
  std::map<std::string, std::string> remarks;
  if (!trial.is_complete()) return remarks;
  const TrialRecorder& recorder = run.recorder();
  if (!recorder.sources().printed().ambiguity().empty()) {
    remarks["ambiguity"] = fmt::format("a line of trial {} was skipped because {}", trial.number,
                                       recorder.sources().printed().ambiguity());
  }
  const bool prunes = options.scheduler.kind != Scheduler::Kind::none;
  if (!prunes && recorder.has_asked_about_pruning()) {
    remarks["pruning"] = "the objective calls should_prune, which is never true without --prune";
  }
  if (prunes && recorder.curve().reports() < 2) {
    remarks["pruning"] = fmt::format("--prune needs a curve, but trial {} gave {} only at its end",
                                     trial.number, options.metric.name);
  }
  for (const auto& name : recorder.unused_fixed_names()) {
    remarks["fixed " + name] = fmt::format(
        "trial {} was to try a value for \"{}\", but never asked for it", trial.number, name);
  }
  return remarks;
}

// The loop of one worker, which does what its SearchPlan decides. A turn gathers the trials that
// have ended and the leases that can be had, and commits both. Only then does it start or show
// anything.
class SearchRunner {
 public:
  SearchRunner(const SearchOptions& options, const Pool& pool, SearchObserver& observer)
      : options_(options),
        gpus_(pool.machine()),
        slots_(pool, options.request, options.per_device),
        observer_(observer),
        writer_(options, [this](auto waited) { return keep_waiting(waited); }) {}

  SearchResult run() {
    announce();
    observer_.study_opened(writer_.study());
    if (options_.warm && writer_.state().room() > 0) {
      const JobOptions& job = options_.job;
      warm_.emplace(job.command, job_environment(job.environment, {}, job.cores),
                    job.single ? 1 : options_.request.demand.count, options_.warm_modules, reaper_,
                    warn_);
    }
    in_loop_ = true;
    for (take_turn(); !plan_.is_over(writer_.state(), run_state()); take_turn()) wait();
    in_loop_ = false;
    slots_.leave_queue();
    return conclude();
  }

 private:
  RunState run_state() const {
    RunState state{.is_warming = warm_ && warm_->is_starting()};
    for (const auto& run : runs_) {
      ++(run.has_ended() ? state.ended : state.active);
      state.has_unstored = state.has_unstored || run.recorder().has_unstored();
      state.has_results = state.has_results || !run.was_interrupted();
    }
    return state;
  }

  // Throws if the user would rather leave than wait for the database.
  void report_outage(const StorageUnavailable& error) {
    const RunState runs = run_state();
    const auto outage = plan_.commit_failed(runs, Clock::now());
    if (outage == SearchPlan::Outage::give_up) throw Error("{}", error.what());
    if (outage == SearchPlan::Outage::brief) return;
    if (!std::exchange(told_of_storage_, true)) {
      warn_(fmt::format("{}\nresults are kept in memory, and stored as soon as that is possible",
                        error.what()));
    }
    if (plan_.is_stopping() && runs.has_results && warnings_given_.insert("leaving").second) {
      note_(
          "waiting for the database before stopping; two Ctrl-C or SIGTERM in all give up those "
          "results");
    }
  }

  void take_signals() {
    const auto send_to_all = [&](const Order& order) {
      for (const auto& run : runs_) run.send(order);
    };
    control_.dispatch(send_to_all, note_);
    if (control_.stop_signal() != 0 || control_.is_killing()) plan_.stop(control_.is_killing());
    if (!plan_.times_out(Clock::now())) return;
    note_(fmt::format("the search has reached its --timeout of {}",
                      format_duration(options_.timeout)));
    send_to_all({.signal = SIGTERM});
  }

  bool keep_waiting(Clock::duration waited) {
    take_signals();
    // Trials need us to read their output and free their devices, so the loop must go on.
    if (in_loop_) return waited < SearchPlan::retry_interval;
    if (waited > 3s && !std::exchange(told_of_storage_, true)) {
      const Location& storage = options_.storage;
      note_((storage.is_server() ? "waiting for " : "waiting for another program to unlock ") +
            storage.name());
    }
    return !plan_.has_waited_enough(waited);
  }

  void announce() {
    const Study& study = writer_.study();
    const std::string subject = fmt::format("study {} in {}", study.name, options_.storage.name());
    if (!study.resumed) return note_(subject);
    const std::size_t done = writer_.cache().counts().finished;
    note_(fmt::format("resuming {}: {}{} trials are done", subject, done,
                      options_.total == endless ? "" : fmt::format(" of {}", options_.total)));
    if (study.command_changed) warn_("this study last ran with a different command");
  }

  void wait() {
    const StudyState study = writer_.state();
    const RunState runs = run_state();
    const Instant now = Clock::now();
    PollSet events;
    control_.watch(events);
    events.wake_at(observer_.show(progress()));
    events.wake_at(plan_.next_change(study, runs, now));
    for (const auto& run : runs_) run.watch(events);
    gpus_.watch(events);
    if (warm_) warm_->watch(events);
    slots_.watch(events, plan_.is_storage_down() ? 0 : plan_.trials_to_start(study, runs, now));
    events.wait();
  }

  void take_turn() {
    gpus_.poll();
    if (warm_) warm_->poll();
    for (auto& run : runs_) run.poll();

    take_signals();
    for (auto& run : runs_) run.decide(plan_.is_stopping());
    const StudyState study = writer_.state();
    const RunState runs = run_state();
    const bool is_due = Clock::now() >= plan_.next_commit(study, runs);
    if (plan_.is_storage_down() && !is_due) return;
    auto leases = slots_.gather(plan_.trials_to_start(study, runs, Clock::now()), runs.ended > 0,
                                runs_.empty(), note_);
    if (is_due || !leases.empty()) commit(leases);
  }

  void commit(std::vector<JobClaim>& leases) {
    Committed committed;
    try {
      committed = writer_.commit(runs_, leases);
    } catch (const StorageUnavailable& error) {
      return report_outage(error);
    }
    plan_.committed(Clock::now());
    if (std::exchange(told_of_storage_, false)) note_("the database can be written again");
    if (committed.is_disk_full) wait_for_space();
    if (committed.is_next_still_dying) plan_.delay_starts(Clock::now() + SearchPlan::idle_interval);

    untold_ = committed.finished.size();
    for (auto& run : runs_) follow_up(run, committed);
    runs_.remove_if([](const TrialRun& run) { return run.has_ended(); });
    if (writer_.state().holds_back && !runs_.empty() && warnings_given_.insert("holding").second) {
      note_("no trial has succeeded yet, so new ones wait for those that still run");
    }
    for (auto lease = leases.begin(); const auto& trial : committed.claimed) {
      start(trial, std::move(*lease++));
    }
  }

  void wait_for_space() {
    plan_.delay_starts(Clock::now() + SearchPlan::retry_interval);
    if (!warnings_given_.insert("space").second) return;
    warn_(fmt::format("the disk of {} is full; new trials wait until it has space",
                      writer_.study().folder.string()));
  }

  void follow_up(TrialRun& run, const Committed& committed) {
    run.stored();
    if (run.has_ended()) usage_.add(run.usage());
    const Trial* stored = writer_.cache().find(run.trial().id);
    if (stored == nullptr) throw Error("the study was deleted from {}", options_.storage.name());
    const Trial& trial = *stored;
    if (committed.lost.contains(trial.id)) {
      run.send({.kind = Order::Kind::kill});
      if (!warnings_given_.insert(fmt::format("lost {}", trial.id)).second) return;
      warn_(fmt::format("trial {} was taken from this worker, which seemed dead", trial.number));
    }
    if (std::ranges::count(committed.finished, trial.id) == 0) return;
    --untold_;
    observer_.trial_ended(trial, progress());
    for (const auto& [topic, text] : remarks_on(run, trial, options_)) {
      if (warnings_given_.insert(topic).second) warn_(text);
    }
    if (trial.state == TrialState::fail && first_failure_.empty()) {
      const Path log = log_file(writer_.study().trial_folder(trial.number), run.failed_rank());
      first_failure_ =
          fmt::format("\ntrial {}: {}\nlog: {}", trial.number, trial.failure, log.string());
    }
  }

  void start(const AssignedTrial& trial, JobClaim claim) {
    TrialRun& run = runs_.emplace_back(options_, writer_.chooser(), step_patterns_, trial);
    if (trial.is_rerun)
      note_(fmt::format("rerunning trial {}, which was interrupted", trial.number));
    try {
      JobOptions job =
          prepare_job(options_, writer_.study(), trial.number, run.recorder().settings());
      if (warm_) job.warm = &*warm_;
      if (writer_.worker_lock() >= 0) job.held_fds.push_back(writer_.worker_lock());
      const auto warn = [this, number = trial.number](const std::string& text) {
        warn_(fmt::format("trial {}: {}", number, text));
      };
      run.start(std::move(job), std::move(claim), reaper_, gpus_, warnings_given_, warn);
      // A signal may have come while we waited for the database.
      if (plan_.is_stopping()) run.send({.signal = SIGTERM});
    } catch (const Error& error) {
      run.fail_to_start(error.what());
    }
  }

  SearchProgress progress() const {
    SearchProgress progress{.cache = writer_.cache(),
                            .finished = writer_.cache().counts().finished - untold_,
                            .total = options_.total};
    for (const auto& run : runs_) {
      if (run.has_ended()) continue;
      const auto& last = run.recorder().curve().last();
      progress.live.push_back({.number = run.trial().number,
                               .devices = run.devices(),
                               .elapsed = run.elapsed(),
                               .value = last ? std::optional(last->point.value) : std::nullopt,
                               .metrics = run.recorder().metrics()});
    }
    return progress;
  }

  SearchResult conclude() {
    const std::size_t left_out = writer_.close(plan_.is_stopping());
    const TrialCache& cache = writer_.cache();
    SearchResult result{
        .study = writer_.study(), .trials = cache.trials(), .stop_signal = control_.stop_signal()};
    if (const Trial* best = cache.best()) result.best = *best;
    if (left_out == 1) {
      result.error = "the first trial failed, and is left out of the total" + first_failure_;
    } else if (left_out > 1) {
      result.error =
          fmt::format("the first {} trials{} all failed, and are left out of the total{}", left_out,
                      result.best ? " of this run" : "", first_failure_);
    } else if (writer_.state().has_reached_target) {
      note_(fmt::format("{} has reached its target", options_.metric.name));
    } else if (writer_.state().is_exhausted && !plan_.is_stopping()) {
      note_(fmt::format("the space is exhausted: every configuration has been tried, in {}",
                        count_of(cache.counts().finished, "trial")));
    }
    const auto is_untried = [](const Trial* trial) {
      return trial->state == TrialState::waiting && !trial->fixed.empty();
    };
    if (!options_.tries.empty() && !plan_.is_stopping() &&
        std::ranges::any_of(cache.unfinished(), is_untried)) {
      note_("a configuration from --try has not run; raise -n to run it");
    }
    observer_.show_last(progress());
    if (const auto usage = usage_.describe("the trials")) note_(*usage);
    return result;
  }

  const SearchOptions& options_;
  GpuReader gpus_;
  Slots slots_;
  SearchObserver& observer_;
  Notify note_ = [this](const std::string& text) { observer_.note(text); };
  Notify warn_ = [this](const std::string& text) { observer_.warn(text); };
  std::set<std::string> warnings_given_;
  std::string first_failure_;
  Usage usage_;
  std::size_t untold_ = 0;  // finished trials that the observer has yet to hear of
  SearchPlan plan_{options_.parallel, options_.timeout, Worker::heartbeat_interval, Clock::now()};
  StepPatterns step_patterns_;
  bool in_loop_ = false;
  bool told_of_storage_ = false;
  JobControl control_;
  Reaper reaper_;
  std::optional<WarmStart> warm_;
  std::list<TrialRun> runs_;
  StudyWriter writer_;  // last: it may call `keep_waiting` while it is being made
};

}  // namespace

SearchResult run_search(const SearchOptions& options, const Pool& pool, SearchObserver& observer) {
  if (const Path home = options.storage.home(); !home.empty()) make_folders(home);
  return SearchRunner(options, pool, observer).run();
}

}  // namespace inspan

#include "tuning/loop/search.h"

#include <algorithm>
#include <list>

#include "base/text.h"
#include "jobs/launch/going_first.h"
#include "jobs/launch/job_control.h"
#include "machine/lease/slots.h"
#include "tuning/loop/best_keeper.h"
#include "tuning/loop/control_run.h"
#include "tuning/loop/search_messages.h"
#include "tuning/loop/trial_job.h"
#include "tuning/loop/trial_placer.h"

namespace inspan {
namespace {

// The loop of one worker, which does what its SearchPlan decides. A turn gathers the trials that
// have ended and the leases that can be had, and commits both. Only then does it start or show
// anything.
class SearchRunner {
 public:
  SearchRunner(SearchOptions& options, const Pool& pool, SearchObserver& observer, ScriptHost* host)
      : options_(options),
        host_(host),
        gpus_(pool.machine()),
        slots_(pool, options.request, options.per_device),
        observer_(observer),
        triage_(device_set_of(pool.devices()), options.request.demand.count,
                std::string(noun_for(pool.machine().kind())), Clock::now()),
        writer_(options, code_, [this](auto waited) { return keep_waiting(waited); }) {}

  SearchResult run() {
    if (host_ != nullptr) meet_host();
    messages_.announce(writer_);
    observer_.study_opened(writer_.study());
    keeper_.tidy(writer_.study(), writer_.cache());
    if (writer_.state().room() > 0 || writer_.state().next == NextStep::Kind::wait) warm_up();
    in_loop_ = true;
    for (take_turn(); !plan_.is_over(writer_.state(), run_state()); take_turn()) wait();
    in_loop_ = false;
    slots_.leave_queue();
    return conclude();
  }

 private:
  void meet_host() {
    auto opening = host_->open(
        writer_.study(), options_.is_steered() ? writer_.whole_trials() : std::vector<Trial>());
    options_.total = opening.total.value_or(options_.total);
    if (opening.warning) messages_.say_once("inputs", {Remark::Weight::lasting, *opening.warning});
    options_.sampler.earlier = std::move(opening.earlier);
    writer_.limit_total(host_->limit());
  }

  void warm_up() {
    const JobOptions& job = options_.job;
    const Environment environment =
        job_environment(job.environment, {}, options_.cores_per_trial());
    const std::size_t ranks = job.single ? 1 : options_.request.demand.count;
    if (const auto fork = options_.hosted ? options_.hosted->fork : std::nullopt) {
      warm_.emplace(*fork, environment, ranks, options_.warm_modules, reaper_, warn_);
    } else if (options_.warm) {
      warm_.emplace(job.command, environment, ranks, options_.warm_modules, reaper_, warn_);
    }
  }

  RunState run_state() const {
    RunState state{.active = control_run_ ? 1U : 0U,
                   .is_warming = warm_ && warm_->is_starting(),
                   .has_excused = writer_.has_excused(),
                   .holds_back = triage_.holds_back(),
                   .wants_control = triage_.wants_lease(),
                   .is_undecided = triage_.is_undecided(),
                   .has_given_up = triage_.verdict().has_value()};
    for (const auto& run : runs_) {
      ++(run.has_ended() ? state.ended : state.active);
      state.has_unstored = state.has_unstored || run.recorder().has_unstored();
      state.has_results = state.has_results || !run.was_interrupted();
    }
    // Once a script has ended its search, no control could give it another trial.
    if (host_ != nullptr && host_->limit() == 0) state.wants_control = state.is_undecided = false;
    // The script may want no more trials once it has seen those that have ended.
    if (options_.is_steered() && (host_->is_behind() || state.ended > 0))
      state.holds_back = state.is_undecided = true;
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
    if (!plan_.is_stopping() || !runs.has_results) return;
    messages_.say_once("leaving", {Remark::Weight::note,
                                   "waiting for the database before stopping; two Ctrl-C or "
                                   "SIGTERM in all give up those results"});
  }

  void take_signals() {
    const auto send_to_all = [&](const Order& order) {
      for (const auto& run : runs_) run.send(order);
      if (control_run_) control_run_->run().send(order);
    };
    control_.dispatch(send_to_all, note_);
    answer_call(control_, options_.job.log_folder, [&](Rank rank) { slots_.move_to(rank); });
    if (control_.stop_signal() != 0 || control_.is_killing()) plan_.stop(control_.is_killing());
    if (host_ != nullptr) host_->poll();
    if (host_ != nullptr && host_->wants_stop() && !plan_.is_stopping()) {
      plan_.stop(false);
      send_to_all({.signal = SIGTERM});
    }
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

  void wait() {
    const StudyState study = writer_.state();
    const RunState runs = run_state();
    const Instant now = Clock::now();
    PollSet events;
    control_.watch(events);
    events.wake_at(observer_.show(progress()));
    events.wake_at(plan_.next_change(study, runs, now));
    events.wake_at(next_look_);
    events.wake_at(triage_.next_change());
    for (const auto& run : runs_) run.watch(events);
    if (control_run_) control_run_->watch(events);
    gpus_.watch(events);
    if (warm_) warm_->watch(events);
    if (host_ != nullptr) host_->watch(events);
    slots_.watch(events, plan_.is_storage_down() ? 0 : plan_.leases_wanted(study, runs, now));
    events.wait();
  }

  void take_turn() {
    slots_.keep_leases();
    gpus_.poll();
    if (warm_) warm_->poll();
    for (auto& run : runs_) run.poll();
    if (control_run_) control_run_->run().poll();
    next_look_ = messages_.look_at(runs_);

    take_signals();
    if (host_ != nullptr) writer_.limit_total(host_->limit());
    take_ends();
    placer_.look_at(runs_);
    const StudyState study = writer_.state();
    const RunState runs = run_state();
    const bool is_due = Clock::now() >= plan_.next_commit(study, runs);
    if (plan_.is_storage_down() && !is_due) return;
    const std::size_t wanted = plan_.leases_wanted(study, runs, Clock::now());
    auto leases = slots_.gather(wanted, runs.ended > 0, runs_.empty() && !control_run_, note_);
    if (!leases.empty()) look_at_code();
    leases = keep_for_trials(std::move(leases));
    if (is_due || !leases.empty()) commit(leases);
    if (const auto& failure = slots_.failure(); failure && wanted > 0)
      triage_.could_not_start(*failure);
    consult_triage();
  }

  void take_ends() {
    std::vector<TrialRun*> ended;
    for (auto& run : runs_) {
      if (!run.decide(plan_.is_stopping())) continue;
      placer_.trial_ended(run);
      if (!run.was_interrupted()) ended.push_back(&run);
    }
    if (!ended.empty()) look_at_code(ended);
    consult_triage();
    for (const TrialRun* run : ended) {
      triage_.trial_ended(run->fate());
      if (run->recorder().ends_search()) writer_.limit_total(0);
    }
    if (const auto failure =
            control_run_ ? control_run_->decide(plan_.is_stopping()) : std::nullopt) {
      JobClaim claim = control_run_->claim().another();
      auto next = failure->empty() ? std::nullopt : control_run_->second_chance(writer_.cache());
      control_run_.reset();
      if (!next && !plan_.is_stopping()) next = triage_.control_ended(*failure);
      if (next && !plan_.is_stopping()) start_control(*next, std::move(claim));
    }
    consult_triage();
  }

  void look_at_code(const std::vector<TrialRun*>& just_ended = {}) {
    // Forks of a script run the code that it has loaded.
    if (options_.hosted && options_.hosted->fork) return;
    const auto changed = code_.look();
    if (changed.empty()) return;
    messages_.code_changed(changed, code_.id());
    for (auto& run : runs_) {
      if (!run.has_ended() || std::ranges::count(just_ended, &run) > 0) run.note_code_edit();
    }
    triage_.code_changed(code_.id());
  }

  // Tells it how the search stands, and acts on what it has decided.
  void consult_triage() {
    const TrialCache& cache = writer_.cache();
    has_good_trial_ =
        has_good_trial_ || (cache.counts().complete > 0 && model_for_control(cache) != nullptr);
    triage_.observe({.has_good_trial = has_good_trial_,
                     .has_running = !std::ranges::all_of(runs_, &TrialRun::has_ended),
                     .has_room = writer_.state().room() > 0,
                     .now = Clock::now()});
    const auto news = triage_.take_news();
    writer_.excuse(news.excused);
    std::ranges::for_each(news.warnings, warn_);
    std::ranges::for_each(news.notes, note_);
    slots_.avoid(triage_.avoided());
  }

  // One lease may go to a control, and those that are in doubt are let go.
  std::vector<JobClaim> keep_for_trials(std::vector<JobClaim> leases) {
    std::vector<DeviceSet> offers;
    for (const auto& claim : leases) offers.push_back(device_set_of(claim.lease().devices()));
    const auto for_control = triage_.lease_for_control(offers);
    std::vector<JobClaim> kept;
    for (std::size_t i = 0; i < leases.size(); ++i) {
      if (i == for_control) {
        start_control(triage_.start_control(offers[i]), std::move(leases[i]));
      } else if (!triage_.holds_back() && triage_.trusts(offers[i])) {
        kept.push_back(std::move(leases[i]));
      }
    }
    return kept;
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
    tell_storage_news();
    if (committed.is_disk_full) wait_for_space();
    if (committed.is_next_still_dying) plan_.delay_starts(Clock::now() + SearchPlan::idle_interval);

    untold_ = committed.finished.size();
    for (auto& run : runs_) follow_up(run, committed);
    runs_.remove_if([](const TrialRun& run) { return run.has_ended(); });
    if (writer_.state().holds_back && !writer_.cannot_resume() && !runs_.empty()) {
      messages_.say_once("holding",
                         {Remark::Weight::note,
                          "no trial has succeeded yet, so new ones wait for those that still run"});
    }
    for (auto lease = leases.begin(); const auto& trial : committed.claimed) {
      start(trial, std::move(*lease++));
    }
    placer_.catch_up(writer_.cache());
    messages_.look_at_plan(writer_, runs_.size());
    if (!committed.finished.empty()) keeper_.tidy(writer_.study(), writer_.cache());
  }

  void wait_for_space() {
    plan_.delay_starts(Clock::now() + SearchPlan::retry_interval);
    messages_.say_once(
        "space", {.text = fmt::format("the disk of {} is full; new trials wait until it has space",
                                      writer_.study().folder.string())});
  }

  void tell_storage_news() {
    const auto news = writer_.take_storage_news();
    const bool has_left = writer_.location().file != options_.storage.file;
    if (news)
      messages_.say_once(*news,
                         {has_left ? Remark::Weight::lasting : Remark::Weight::warning, *news});
  }

  void follow_up(TrialRun& run, const Committed& committed) {
    run.stored();
    if (run.has_ended()) usage_.add(run.usage());
    const Trial* stored = writer_.cache().find(run.trial().id);
    if (stored == nullptr) throw Error("the study was deleted from {}", options_.storage.name());
    const Trial& trial = *stored;
    if (committed.lost.contains(trial.id)) {
      run.send({.kind = Order::Kind::kill});
      messages_.say_once(
          fmt::format("lost {}", trial.id),
          {.text = fmt::format("trial {} was taken from this worker, which seemed dead",
                               trial.number)});
    }
    if (std::ranges::count(committed.finished, trial.id) == 0) return;
    --untold_;
    observer_.trial_ended(trial, progress());
    messages_.trial_ended(run, trial, writer_);
    if (host_ != nullptr) host_->tell("ended", trial);
  }

  void start(const AssignedTrial& trial, JobClaim claim) {
    const bool is_alone = placer_.trial_starts(trial.id, claim);
    if (trial.was_interrupted && !is_alone)
      note_(fmt::format("{} trial {}, which was interrupted",
                        trial.past.curve.empty() ? "rerunning" : "resuming", trial.number));
    if (trial.is_repeat) {
      messages_.say_once("repeats", {Remark::Weight::note,
                                     "every configuration has been tried, so the rest of the "
                                     "script's trials repeat some"});
    }
    if (host_ != nullptr && !is_alone) host_->tell("started", *writer_.cache().find(trial.id));
    launch(runs_.emplace_back(options_, writer_.chooser(), step_patterns_, trial), trial.number,
           writer_.study().trial_folder(trial.number), std::move(claim));
  }

  void start_control(Control control, JobClaim claim) {
    const TrialCache& cache = writer_.cache();
    const Trial* model =
        control.failed_trial ? cache.find(*control.failed_trial) : model_for_control(cache);
    if (model == nullptr) throw Error("the study was deleted from {}", options_.storage.name());
    // A script's trial draws its random numbers by its number, and a failed one has no files to
    // lose.
    if (options_.hosted && control.failed_trial) control.keeps_number = true;
    // Cut short, it might leave half-written files in place of the winner's.
    if (model == cache.best())
      control.enough += 2 * std::chrono::ceil<std::chrono::seconds>(model->duration.value_or(0s));
    messages_.say_once(
        "control",
        {Remark::Weight::note, fmt::format("running trial {} again, which has worked, to see "
                                           "whether the failures come from their configurations",
                                           model->number)});
    std::error_code ignored;
    std::filesystem::remove_all(folder_of_controls(), ignored);
    auto& run =
        control_run_.emplace(options_, writer_.chooser(), *model, control, claim.another()).run();
    launch(run, control_run_->number(), folder_of_controls(), std::move(claim));
  }

  Path folder_of_controls() const { return control_folder(writer_.study(), writer_.worker().id()); }

  void launch(TrialRun& run, std::int64_t number, const Path& folder, JobClaim claim) {
    const auto prepare = [&] {
      JobOptions job = prepare_job(options_, folder, number, run.recorder().settings());
      if (warm_) job.warm = &*warm_;
      if (const int lock = writer_.worker().lock_fd(); lock >= 0) job.held_fds.push_back(lock);
      return job;
    };
    const auto warn = [this, number](const std::string& text) {
      warn_(fmt::format("trial {}: {}", number, text));
    };
    run.start(prepare, std::move(claim), {reaper_, gpus_, messages_.topics()}, warn);
    // A signal may have come while we waited for the database.
    if (plan_.is_stopping()) run.send({.signal = SIGTERM});
  }

  SearchProgress progress() const {
    SearchProgress progress{
        .cache = writer_.cache(),
        .finished = writer_.cache().counts().finished - untold_,
        .total = options_.repeats.empty() ? options_.total : writer_.state().total};
    if (options_.scheduler.budget.is_set())
      progress.spending = writer_.chooser().pacer().spending();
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
    triage_.conclude();
    consult_triage();
    auto [results, left_out] = writer_.close(plan_.is_stopping());
    tell_storage_news();
    std::string error = messages_.conclude(writer_, left_out, plan_.is_stopping());
    std::error_code ignored;
    if (const auto& verdict = triage_.verdict()) {
      const Path log = log_file(folder_of_controls(), 0);
      error = *verdict + (std::filesystem::exists(log, ignored) ? "\nlog: " + log.string() : "") +
              "\nthose failures do not count; once it is repaired, the same command with --resume "
              "goes on";
    } else {
      std::filesystem::remove_all(folder_of_controls(), ignored);
    }
    observer_.show_last(progress());
    keeper_.tidy(writer_.study(), writer_.cache());
    if (keeper_.freed() > 0)
      note_(fmt::format("--keep-best has removed {} of files", format_bytes(keeper_.freed())));
    if (const auto usage = usage_.describe("the trials")) note_(*usage);
    int stop_signal = control_.stop_signal();
    if (host_ != nullptr && host_->wants_stop() && stop_signal == 0) stop_signal = SIGINT;
    const auto failures = std::ranges::count_if(results.trials, [](const Trial& trial) {
      return trial.state == TrialState::fail && !trial.left_out;
    });
    if (host_ != nullptr) host_->close(triage_.verdict().has_value(), stop_signal, failures);
    return {.study = writer_.study(),
            .results = std::move(results),
            .warnings = messages_.lasting(),
            .stop_signal = stop_signal,
            .error = std::move(error)};
  }

  SearchOptions& options_;
  ScriptHost* host_;
  GpuReader gpus_;
  Slots slots_;
  SearchObserver& observer_;
  Notify note_ = [this](const std::string& text) { observer_.note(text); };
  Notify warn_ = [this](const std::string& text) { observer_.warn(text); };
  TrialPlacer placer_{options_, slots_, note_};
  SearchMessages messages_{options_, observer_};
  Instant next_look_ = never;
  FailureTriage triage_;
  bool has_good_trial_ = false;
  CodeWatch code_{options_.code_words,
                  options_.job.environment,
                  {.folder = options_.project_folder, .commit = options_.definition.commit}};
  Usage usage_;
  BestKeeper keeper_{options_};
  std::size_t untold_ = 0;  // finished trials that the observer has yet to hear of
  SearchPlan plan_{options_.parallel, options_.timeout, Worker::heartbeat_interval, Clock::now()};
  StepPatterns step_patterns_;
  bool in_loop_ = false;
  bool told_of_storage_ = false;
  JobControl control_;
  Reaper reaper_;
  std::optional<WarmStart> warm_;
  std::list<TrialRun> runs_;
  std::optional<ControlRun> control_run_;
  StudyWriter writer_;  // last: it may call `keep_waiting` while it is being made
};

}  // namespace

SearchResult run_search(SearchOptions& options, const Pool& pool, SearchObserver& observer,
                        ScriptHost* host) {
  if (const Path home = options.storage.home(); !home.empty()) make_folders(home);
  return SearchRunner(options, pool, observer, host).run();
}

}  // namespace inspan

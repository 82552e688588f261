#include "tune/search.h"

#include <algorithm>
#include <list>

#include "base/text.h"
#include "job/job_control.h"
#include "tune/bookkeeper.h"

namespace inspan {
namespace {

constexpr auto curve_interval = 2s;
constexpr auto retry_interval = 500ms;
// How often we look at the study when all that is left of it runs elsewhere.
constexpr auto idle_interval = 200ms;

// The loop of one worker. A turn gathers the trials that have ended and the leases that can be had,
// settles both with the database, and only after that commit starts or shows anything.
class Search {
 public:
  Search(const SearchOptions& options, const Pool& pool, SearchObserver& observer)
      : options_(options),
        pool_(pool),
        waiter_(pool, options.request),
        observer_(observer),
        books_(options, [this](auto waited) { return keep_waiting(waited); }) {}

  SearchResult run() {
    announce();
    observer_.study_opened(books_.study());
    in_loop_ = true;
    for (take_turn(); !is_over(); take_turn()) wait();
    in_loop_ = false;
    waiter_.leave();
    return conclude();
  }

 private:
  bool stopping() const { return control_.stop_signal() != 0; }
  bool is_over() const {
    return runs_.empty() && (stopping() || (books_.is_done() && !storage_down_));
  }
  // Whether the user would rather leave than wait for the database.
  bool is_impatient() const { return stopping() && (runs_.empty() || control_.is_killing()); }

  void take_signals() {
    const auto send_to_all = [&](const Order& order) {
      for (const auto& run : runs_) run.send(order);
    };
    control_.dispatch(send_to_all, note_);
  }

  bool keep_waiting(Clock::duration waited) {
    take_signals();
    // Trials need us to read their output and free their devices, so the loop must go on.
    if (in_loop_) return waited < retry_interval;
    if (waited > 3s && !std::exchange(told_of_storage_, true)) {
      note_(fmt::format("waiting for another program to unlock {}", options_.database.string()));
    }
    return waited < 1s || !stopping();
  }

  void announce() {
    const Study& study = books_.study();
    const std::string subject =
        fmt::format("study {} in {}", study.name, options_.database.string());
    if (!study.resumed) return note_(subject);
    note_(fmt::format("resuming {}: {} of {} trials are done", subject,
                      books_.ledger().tally().finished, options_.total));
    if (study.command_changed) warn_("this study last ran with a different command");
  }

  std::size_t leases_wanted() const {
    const std::size_t active = std::ranges::count(runs_, false, &TrialRun::has_ended);
    return stopping() ? 0 : std::min(books_.room(), options_.parallel - active);
  }

  Instant next_settlement() const {
    const auto has_curve = [](const TrialRun& run) { return !run.unstored_curve().empty(); };
    if (storage_down_) return settled_at_ + retry_interval;
    if (std::ranges::any_of(runs_, &TrialRun::has_ended)) return settled_at_;
    if (std::ranges::any_of(runs_, has_curve)) return settled_at_ + curve_interval;
    if (runs_.empty() && books_.room() == 0) return settled_at_ + idle_interval;
    return settled_at_ + Worker::heartbeat_interval;
  }

  void wait() {
    PollSet events;
    control_.watch(events);
    events.wake_at(observer_.show(progress()));
    events.wake_at(next_settlement());
    for (const auto& run : runs_) run.watch(events);
    if (leases_wanted() > 0 && !storage_down_) {
      waiter_.watch(events);
    } else {
      waiter_.leave();
    }
    events.wait();
  }

  void take_turn() {
    for (auto& run : runs_) run.poll();
    take_signals();
    for (auto& run : runs_) run.decide(stopping());
    const bool due = Clock::now() >= next_settlement();
    if (storage_down_ && !due) return;
    auto leases = gather_leases();
    if (due || !leases.empty()) settle(leases);
  }

  std::list<Lease> gather_leases() {
    std::list<Lease> leases;
    if (!waiter_.is_worth_retrying() && std::ranges::none_of(runs_, &TrialRun::has_ended))
      return leases;
    while (leases.size() < leases_wanted()) {
      auto lease = waiter_.try_acquire();
      if (lease) {
        leases.push_back(std::move(*lease));
        continue;
      }
      if (runs_.empty() && leases.empty()) waiter_.keep_waiting(note_);
      break;
    }
    return leases;
  }

  void settle(std::list<Lease>& leases) {
    Settlement settlement;
    try {
      settlement = books_.settle(runs_, leases);
    } catch (const StorageUnavailable& error) {
      if (is_impatient()) throw;
      settled_at_ = Clock::now();
      if (!std::exchange(storage_down_, true)) down_since_ = settled_at_;
      if (settled_at_ > down_since_ + 2s && !std::exchange(told_of_storage_, true)) {
        warn_(fmt::format("{}\nresults are kept in memory, and stored as soon as that is possible",
                          error.what()));
      }
      return;
    }
    settled_at_ = Clock::now();
    storage_down_ = false;
    if (std::exchange(told_of_storage_, false)) note_("the database can be written again");

    untold_ = settlement.finished.size();
    for (auto& run : runs_) follow_up(run, settlement);
    runs_.remove_if([](const TrialRun& run) { return run.has_ended(); });
    if (books_.holds_back() && !runs_.empty() && warnings_given_.insert("holding").second) {
      note_("no trial has succeeded yet, so new ones wait for those that still run");
    }
    for (auto lease = leases.begin(); const auto& trial : settlement.claimed) {
      start(trial, std::move(*lease++));
    }
  }

  void follow_up(TrialRun& run, const Settlement& settlement) {
    run.curve_stored();
    const Trial& trial = books_.ledger().find(run.trial().id);
    if (settlement.lost.contains(trial.id)) {
      run.send({.kind = Order::Kind::kill});
      if (!run.has_ended()) return;
      warn_(fmt::format("trial {} was taken from this worker, which seemed dead", trial.number));
    }
    if (std::ranges::count(settlement.finished, trial.id) == 0) return;
    --untold_;
    observer_.trial_ended(trial, progress());
    const std::string& ambiguity = run.reader().ambiguity();
    if (trial.value && !ambiguity.empty() && warnings_given_.insert("ambiguity").second) {
      warn_(fmt::format("a line of trial {} was skipped because {}", trial.number, ambiguity));
    }
    if (!trial.value && first_failure_.empty()) {
      const Path log = log_file(books_.study().trial_folder(trial.number), run.failed_rank());
      first_failure_ =
          fmt::format("\ntrial {}: {}\nlog: {}", trial.number, trial.failure, log.string());
    }
  }

  void start(const Ledger::Next& trial, Lease lease) {
    TrialRun& run = runs_.emplace_back(trial, options_.metric);
    if (trial.is_rerun)
      note_(fmt::format("rerunning trial {}, which was interrupted", trial.number));
    try {
      const Path folder = std::filesystem::absolute(books_.study().trial_folder(trial.number));
      make_folders(folder);
      JobOptions job = options_.job;
      job.command = resolve_command(options_.command.fill(trial.point, folder.string()),
                                    job.environment, Interpreter::by_name);
      job.log_folder = folder;
      job.capture = true;
      job.environment["INSPAN_TRIAL_DIR"] = folder;
      job.environment["INSPAN_TRIAL"] = std::to_string(trial.number);
      if (books_.worker_lock() >= 0) job.held_fds.push_back(books_.worker_lock());
      const auto warn = [this, number = trial.number](const std::string& text) {
        warn_(fmt::format("trial {}: {}", number, text));
      };
      run.start(job, std::move(lease), reaper_, pool_.machine(), warnings_given_, warn);
      // A signal may have come while we waited for the database.
      if (stopping()) run.send({.signal = SIGTERM});
    } catch (const Error& error) {
      run.fail_to_start(error.what());
    }
  }

  Progress progress() const {
    Progress progress{.ledger = books_.ledger(),
                      .finished = books_.ledger().tally().finished - untold_,
                      .total = options_.total};
    for (const auto& run : runs_) {
      if (run.has_ended()) continue;
      progress.live.push_back({.number = run.trial().number,
                               .devices = run.devices(),
                               .elapsed = run.elapsed(),
                               .last = run.reader().last(),
                               .metrics = run.reader().others()});
    }
    return progress;
  }

  SearchResult conclude() {
    const std::size_t left_out = books_.close(stopping());
    const Ledger& ledger = books_.ledger();
    SearchResult result{
        .study = books_.study(), .trials = ledger.trials(), .stop_signal = control_.stop_signal()};
    if (const Trial* best = ledger.best()) result.best = *best;
    if (left_out == 1) {
      result.error = "the first trial failed, and is left out of the total" + first_failure_;
    } else if (left_out > 1) {
      result.error =
          fmt::format("the first {} trials{} all failed, and are left out of the total{}", left_out,
                      result.best ? " of this run" : "", first_failure_);
    } else if (books_.is_exhausted() && !stopping()) {
      note_(fmt::format("the space is exhausted: every configuration has been tried, in {}",
                        count_of(ledger.tally().finished, "trial")));
    }
    observer_.show_last(progress());
    return result;
  }

  const SearchOptions& options_;
  const Pool& pool_;
  Waiter waiter_;
  SearchObserver& observer_;
  Notify note_ = [this](const std::string& text) { observer_.note(text); };
  Notify warn_ = [this](const std::string& text) { observer_.warn(text); };
  std::set<std::string> warnings_given_;
  std::string first_failure_;
  std::size_t untold_ = 0;  // finished trials that the observer has yet to hear of
  bool in_loop_ = false;
  bool told_of_storage_ = false;
  bool storage_down_ = false;
  Instant down_since_;
  Instant settled_at_ = Clock::now();
  JobControl control_;
  Reaper reaper_;
  std::list<TrialRun> runs_;
  Bookkeeper books_;  // last: it may call `keep_waiting` while it is being made
};

}  // namespace

SearchResult run_search(const SearchOptions& options, const Pool& pool, SearchObserver& observer) {
  if (options.database.has_parent_path()) make_folders(options.database.parent_path());
  return Search(options, pool, observer).run();
}

}  // namespace inspan

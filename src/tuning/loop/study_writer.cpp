#include "tuning/loop/study_writer.h"

#include <algorithm>

#include "tuning/loop/trial_files.h"
#include "tuning/loop/trial_job.h"
#include "tuning/loop/trial_queue.h"

namespace inspan {

StudyWriter::StudyWriter(const SearchOptions& options, const CodeWatch& code,
                         Database::Patience patience)
    : options_(options),
      code_(code),
      database_(open_database(options.storage, Access::write, std::move(patience))),
      study_(open_study(*database_, options.study_name, options.definition, options.start_mode,
                        options.is_name_derived)),
      store_(*database_, study_.id),
      cache_(*database_, study_.id, options.definition,
             options.scheduler.kind == Scheduler::Kind::none && !options.scheduler.plans()
                 ? Curves::of_pruned
                 : Curves::of_all),
      worker_(*database_, study_) {
  database_->insist([&] {
    in_transaction([&] {
      catch_up({});
      settle_metric_source({});
      queue_tries(options_.tries, store_, cache_);
      queue_repeats(options_.repeats, store_, cache_);
      Ids failed;
      for (const Trial& trial : cache_.trials()) {
        if (options_.retries_failed && trial.state == TrialState::fail) failed.push_back(trial.id);
      }
      retried_ = queue_reruns(failed, store_, cache_);
      plan_next();
    });
  });
  guard_.begin(cache_);
}

void StudyWriter::in_transaction(const Database::Work& work) {
  bool began = false;
  const auto roll_back = [&] {
    cache_.invalidate();
    worker_.missed_beat();
    stored_versions_.clear();
    paused_.forget();
  };
  try {
    if (repair_.is_due()) repair_.repair(cache_.trials());
    database_->transaction(study_.id, [&] {
      began = true;
      if (has_signed_on_) repair_.check();
      work();
    });
    has_signed_on_ = true;
    worker_.committed();
  } catch (const StorageReplaced& error) {
    repair_.note(error);
    roll_back();
    throw;
  } catch (const StorageUnavailable&) {
    if (began) roll_back();
    throw;
  }
}

void StudyWriter::settle_metric_source(const std::list<TrialRun>& runs) {
  const std::string key = "inspan:metric_source";
  if (!metric_source_.empty() && study_.attributes.contains(key)) return;
  Json source = read_study_attribute(*database_, study_.id, key);
  const auto first = std::ranges::find_if(runs, [](const TrialRun& run) {
    return run.has_ended() && !run.was_interrupted() && run.end().state == TrialState::complete;
  });
  if (!source.is_string() && first != runs.end())
    source = first->recorder().sources().source().id();
  if (!source.is_string() && cache_.counts().complete > 0) source = unlogged_source;
  if (!source.is_string()) return;
  metric_source_ = source;
  set_study_attribute(*database_, study_, key, source);
}

// By the wall clock, except that it never goes back.
WallTime StudyWriter::start_time() {
  const auto steady = Clock::now().time_since_epoch();
  clock_offset_ = std::max(clock_offset_, WallClock::now().time_since_epoch() - steady);
  return WallTime(steady + clock_offset_);
}

bool StudyWriter::has_reached_target() const {
  const Trial* best = cache_.best();
  const Direction direction = options_.definition.objective().direction;
  return options_.target && best != nullptr &&
         as_loss(best->value().value_or(0), direction) <= as_loss(*options_.target, direction);
}

StudyState StudyWriter::state() const {
  const TrialCounts counts = cache_.counts();
  const std::size_t queued =
      counts.finished + counts.running + counts.waiting - std::min(counts.waiting, unusable_);
  return {.total = std::min(options_.repeats.empty() ? options_.total : queued, limit_),
          .counts = counts,
          // A script has rules of its own for failures.
          .holds_back = (guard_.holds_back() && !options_.is_steered()) || paused_.cannot_resume(),
          .has_reached_target = has_reached_target(),
          .is_exhausted = exhausted_,
          .unusable = unusable_,
          .next = next_.kind};
}

void StudyWriter::plan_next() {
  next_ = chooser_.pacer().next(state().room_in_total() > 0);
}

void StudyWriter::limit_total(std::size_t most) {
  if (std::exchange(limit_, most) != most) plan_next();
}

std::vector<Trial> StudyWriter::whole_trials() {
  const StoredStudy stored{
      .id = study_.id, .record = Json::object(), .objectives = options_.definition.objectives};
  std::vector<Trial> trials;
  database_->insist([&] {
    in_transaction([&] { trials = read_results(*database_, stored, CurveDetail::whole).trials; });
  });
  return trials;
}

Committed StudyWriter::commit(const std::list<TrialRun>& runs, std::span<const JobClaim> leases) {
  Committed committed;
  const auto before = std::tuple(guard_, exhausted_, unusable_, metric_source_);
  const Instant asked = Clock::now();
  try {
    in_transaction([&] {
      const Clock::duration waited = Clock::now() - asked;
      for (const auto& run : runs) store(run, committed);
      catch_up(runs);
      note_wait(waited, runs);
      queue_reruns(excused_, store_, cache_);
      settle_metric_source(runs);
      guard_.observe(cache_, runs, committed.finished);
      plan_next();
      for (const auto& offer : leases) {
        if (state().room() == 0 || committed.is_disk_full) break;
        claim(offer.lease(), runs, committed);
        plan_next();
      }
    });
  } catch (const StorageUnavailable&) {
    std::tie(guard_, exhausted_, unusable_, metric_source_) = before;
    throw;
  }
  excused_.clear();
  return committed;
}

// The study is crowded if waiting for other workers has lately cost a twentieth of a trial.
void StudyWriter::note_wait(Clock::duration waited, const std::list<TrialRun>& runs) {
  constexpr int commits_remembered = 5;
  const bool was_long = std::ranges::any_of(
      runs, [&](const TrialRun& run) { return run.has_ended() && 20 * waited > run.elapsed(); });
  const bool has_others = cache_.counts().running > runs.size();
  crowded_for_ = was_long && has_others ? commits_remembered : std::max(crowded_for_ - 1, 0);
}

void StudyWriter::store(const TrialRun& run, Committed& committed) {
  const std::int64_t id = run.trial().id;
  const auto stored = store_.state_under(id, worker_.id());
  if (stored != TrialState::running) {
    if (run.was_interrupted()) return;
    // We may have stored its end by a commit that we did not hear back from.
    if (run.has_ended() && stored == run.end().state) {
      committed.finished.push_back(id);
    } else {
      committed.lost.insert(id);
    }
    return;
  }
  const TrialRecorder& recorder = run.recorder();
  // A rerun that has not yet asked for all its parameters must not lose the others.
  const bool is_whole =
      recorder.settings().size() >= run.trial().configuration.asked_before.size() ||
      (run.has_ended() && !run.was_interrupted());
  // Parameters that were not given before the start are final only now.
  const bool has_become_final = run.has_ended() && run.trial().configuration.given.empty();
  if (is_whole && (recorder.has_unstored_settings() || has_become_final))
    describe(run.trial(), recorder.settings());
  const TrialProgress progress = recorder.progress();
  store_.note_progress(id, progress);
  if (run.was_interrupted() && !progress.is_resumable) return store_.requeue(id);
  if (recorder.curve().was_restarted()) store_.forget_curve(id);
  store_.report(id, recorder.curve().unstored());
  if (run.was_interrupted()) return store_.requeue(id, true);
  if (!run.has_ended()) return;
  store_.finish(id, run.end());
  if (run.trial().past.was_paused) paused_.note_resume(id, !run.failure_to_resume().empty());
  committed.finished.push_back(id);
}

void StudyWriter::describe(const AssignedTrial& trial, std::span<const Setting> settings) {
  store_.describe(trial.id, settings,
                  reproducing_command(options_, study_, trial.number, settings));
}

// Brings the cache up to date, and frees the trials that nobody runs.
void StudyWriter::catch_up(const std::list<TrialRun>& runs) {
  const Instant now = Clock::now();
  worker_.beat(now);
  cache_.sync();
  const auto alive = worker_.live_workers(now);
  Ids freed;
  for (const std::size_t place : cache_.running()) {
    const Trial* trial = &cache_.trials()[place];
    // We may have claimed one by a commit that we did not hear back from.
    const bool is_forgotten =
        trial->worker == worker_.id() && std::ranges::none_of(runs, [&](const TrialRun& run) {
          return run.trial().id == trial->id;
        });
    if (is_forgotten || (!trial->worker.empty() && !alive.contains(trial->worker)))
      freed.push_back(trial->id);
  }
  for (const std::int64_t id : freed) {
    store_.requeue(id, cache_.find(id)->progress.is_resumable);
    cache_.sync(id);
  }
  for (const TrialRun& run : runs) {
    if (run.has_ended()) chooser_.pacer().forget(run.trial().id);
  }
  if (options_.scheduler.plans()) chooser_.pacer().set_reach(paused_.locate(alive));
}

// A waiting trial, or else what the scheduler wants.
std::optional<AssignedTrial> StudyWriter::choose() {
  const bool is_in_a_hurry = crowded_for_ > 0;
  const bool has_room = state().room_in_total() > 0;
  auto next = has_room ? chooser_.waiting(is_in_a_hurry) : std::nullopt;
  // The cache may not have noticed that someone has taken it out of turn.
  while (next && !store_.is_waiting(next->id)) {
    cache_.sync(next->id);
    next = chooser_.waiting(is_in_a_hurry);
  }
  if (next) return next;
  if (has_room) unusable_ = cache_.counts().waiting;
  if (next_.kind == NextStep::Kind::resume)
    return paused_.confirm(next_.trial) ? chooser_.paused(next_.trial) : std::nullopt;
  if (next_.kind != NextStep::Kind::start || state().room_in_total() == 0) return std::nullopt;
  next = chooser_.fresh(is_in_a_hurry);
  exhausted_ = !next;
  return next;
}

void StudyWriter::recall_past(AssignedTrial& trial) {
  const Trial* stored = cache_.find(trial.id);
  if (stored == nullptr || stored->progress.stints.empty()) return;
  if (stored->is_paused) store_.reopen(trial.id);
  if (stored->progress.is_resumable &&
      holds_checkpoint(study_.trial_folder(trial.number), *stored)) {
    trial.past.curve = cache_.read_curve(trial.id);
    trial.past.metrics = stored->metrics();
  } else {
    store_.forget_curve(trial.id);
  }
}

void StudyWriter::claim(const Lease& lease, const std::list<TrialRun>& runs, Committed& committed) {
  auto next = choose();
  if (!next) return;
  // The old run's end would be taken for the new one's.
  committed.is_next_still_dying = std::ranges::any_of(runs, [id = next->id](const TrialRun& run) {
    return run.trial().id == id && !run.has_ended();
  });
  if (committed.is_next_still_dying) return;
  // Without its folder the trial would fail, and so would all that are left of the total.
  std::error_code error;
  std::filesystem::create_directories(study_.trial_folder(next->number), error);
  if (error.value() == ENOSPC || error.value() == EDQUOT) {
    committed.is_disk_full = true;
    return;
  }
  if (next->id == 0) next->id = store_.add(next->number);
  if (!code_.id().empty() && stored_versions_.insert(code_.id()).second) {
    code_.keep(study_.folder);
    set_study_attribute(*database_, study_, std::string(code_version_key) + code_.id(),
                        code_.version().to_json());
  }
  next->code = {.version = code_.id(), .snapshot = options_.snapshot};
  next->started = start_time();
  next->metric_source = metric_source_;
  recall_past(*next);
  const auto& stints = next->past.progress.stints;
  const Configuration& configuration = next->configuration;
  store_.start(next->id, {.proposal = configuration.proposal,
                          .worker = worker_.id(),
                          .host = worker_.host(),
                          .devices = index_list(lease.devices()),
                          .code = next->code,
                          .time = stints.empty() ? next->started : stints.front().started});
  for (const Settings* known : {&configuration.given, &configuration.asked_before}) {
    if (!known->empty()) describe(*next, *known);
  }
  cache_.sync(next->id);
  committed.claimed.push_back(std::move(*next));
}

// For those who read the study without its curves.
void StudyWriter::note_spending() {
  const Spending spending = chooser_.pacer().spending();
  Json record = read_study_attribute(*database_, study_.id, "inspan:study");
  record["spent"] = {{"trainings", spending.trainings.value_or(0)}, {"seconds", spending.seconds}};
  set_study_attribute(*database_, study_, "inspan:study", record);
}

StudyWriter::Closed StudyWriter::close(bool interrupted) {
  const auto left_out = interrupted ? Ids() : guard_.verdict(cache_);
  Closed closed{.left_out = left_out.size()};
  database_->insist([&] {
    in_transaction([&] {
      worker_.retire();
      for (const std::int64_t id : left_out) store_.leave_out(id);
      if (!left_out.empty()) cache_.invalidate();
      cache_.sync();
      queue_reruns(excused_, store_, cache_);
      if (options_.scheduler.budget.is_set()) note_spending();
      closed.results.code = read_code_versions(*database_, study_.id);
    });
  });
  closed.results.location = location();
  closed.results.study = {.id = study_.id,
                          .name = study_.name,
                          .record = study_.attributes["inspan:study"],
                          .objectives = options_.definition.objectives};
  closed.results.trials = cache_.trials();
  return closed;
}

}  // namespace inspan

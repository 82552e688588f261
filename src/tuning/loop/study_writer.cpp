#include "tuning/loop/study_writer.h"

#include <algorithm>

#include "tuning/loop/trial_job.h"
#include "tuning/search/distribution.h"

namespace inspan {

StudyWriter::StudyWriter(const SearchOptions& options, Database::Patience patience)
    : options_(options),
      database_(open_database(options.storage, Access::write, std::move(patience))),
      study_(open_study(*database_, options.study_name, options.definition, options.start_mode)),
      store_(*database_, study_.id),
      cache_(*database_, study_.id, options.definition,
             options.scheduler.kind == Scheduler::Kind::none ? Curves::of_pruned : Curves::of_all),
      worker_(*database_, study_) {
  database_->insist([&] {
    in_transaction([&] {
      catch_up({});
      queue_tries();
    });
  });
  guard_.begin(cache_);
}

void StudyWriter::in_transaction(const Database::Work& work) {
  bool began = false;
  try {
    database_->transaction(study_.id, [&] {
      began = true;
      work();
    });
    worker_.committed();
  } catch (const StorageUnavailable&) {
    if (began) {
      cache_.invalidate();
      worker_.missed_beat();
    }
    throw;
  }
}

// Each only once, however often and on however many machines the command is run.
void StudyWriter::queue_tries() {
  for (const Json& values : options_.tries) {
    const auto has_them = [&](const Trial& trial) {
      const Json own = trial.fixed.empty() ? to_external(trial.settings) : trial.fixed;
      return !trial.left_out && own.size() == values.size() &&
             std::ranges::all_of(values.items(), [&](const auto& entry) {
               return own.contains(entry.key()) && own[entry.key()] == entry.value();
             });
    };
    if (std::ranges::any_of(cache_.trials(), has_them)) continue;
    const std::int64_t id = store_.add(std::ssize(cache_.trials()));
    store_.fix(id, values);
    cache_.sync(id);
  }
}

bool StudyWriter::has_reached_target() const {
  const Trial* best = cache_.best();
  const Direction direction = options_.definition.objective().direction;
  return options_.target && best != nullptr &&
         as_loss(best->value().value_or(0), direction) <= as_loss(*options_.target, direction);
}

StudyState StudyWriter::state() const {
  return {.total = options_.total,
          .counts = cache_.counts(),
          .holds_back = guard_.holds_back(),
          .has_reached_target = has_reached_target(),
          .is_exhausted = exhausted_,
          .unusable = unusable_};
}

Committed StudyWriter::commit(const std::list<TrialRun>& runs, std::span<const JobClaim> leases) {
  Committed committed;
  const auto before = std::tuple(guard_, exhausted_, unusable_);
  try {
    in_transaction([&] {
      for (const auto& run : runs) store(run, committed);
      catch_up(runs);
      guard_.observe(cache_, runs, committed.finished);
      for (const auto& offer : leases) {
        if (state().room() > 0 && !committed.is_disk_full) claim(offer.lease(), runs, committed);
      }
    });
  } catch (const StorageUnavailable&) {
    std::tie(guard_, exhausted_, unusable_) = before;
    throw;
  }
  return committed;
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
  if (run.was_interrupted()) return store_.requeue(id);
  if (recorder.curve().was_restarted()) store_.forget_curve(id);
  store_.report(id, recorder.curve().unstored());
  if (!run.has_ended()) return;
  store_.finish(id, run.end());
  committed.finished.push_back(id);
}

void StudyWriter::describe(const AssignedTrial& trial, std::span<const Setting> settings) {
  store_.describe(trial.id, settings,
                  reproducing_command(options_, study_, trial.number, settings));
}

// Brings the cache up to date, and frees the trials that nobody runs.
void StudyWriter::catch_up(const std::list<TrialRun>& runs) {
  const WallTime now = WallClock::now();
  worker_.beat(now);
  cache_.sync();
  const auto alive = worker_.live_workers(now);
  Ids freed;
  for (const Trial* trial : cache_.unfinished()) {
    // We may have claimed one by a commit that we did not hear back from.
    const bool is_forgotten =
        trial->worker == worker_.id() && std::ranges::none_of(runs, [&](const TrialRun& run) {
          return run.trial().id == trial->id;
        });
    if (is_forgotten || (!trial->worker.empty() && !alive.contains(trial->worker)))
      freed.push_back(trial->id);
  }
  for (const std::int64_t id : freed) {
    store_.requeue(id);
    cache_.sync(id);
  }
}

void StudyWriter::claim(const Lease& lease, const std::list<TrialRun>& runs, Committed& committed) {
  auto next = chooser_.next();
  if (!next) {
    exhausted_ = true;
    unusable_ = cache_.counts().waiting;
    return;
  }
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
  const Configuration& configuration = next->configuration;
  store_.start(next->id, {.proposal = configuration.proposal,
                          .worker = worker_.id(),
                          .host = worker_.host(),
                          .devices = index_list(lease.devices())});
  for (const Settings* known : {&configuration.given, &configuration.asked_before}) {
    if (!known->empty()) describe(*next, *known);
  }
  cache_.sync(next->id);
  committed.claimed.push_back(std::move(*next));
}

std::size_t StudyWriter::close(bool interrupted) {
  const auto left_out = interrupted ? std::vector<std::int64_t>() : guard_.verdict(cache_);
  database_->insist([&] {
    in_transaction([&] {
      worker_.retire();
      for (const std::int64_t id : left_out) store_.leave_out(id);
      if (!left_out.empty()) cache_.invalidate();
      cache_.sync();
    });
  });
  return left_out.size();
}

}  // namespace inspan

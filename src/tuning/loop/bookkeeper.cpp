#include "tuning/loop/bookkeeper.h"

#include <algorithm>

#include "tuning/loop/trial_job.h"
#include "tuning/search/distribution.h"

namespace inspan {

Bookkeeper::Bookkeeper(const SearchOptions& options, Database::Patience patience)
    : options_(options),
      database_(open_database(options.storage, Access::write, std::move(patience))),
      study_(open_study(*database_, options.study_name, options.definition, options.start_mode)),
      store_(*database_, study_.id),
      ledger_(*database_, study_.id, options.definition,
              options.pruner.kind == Pruner::Kind::none ? Curves::of_pruned : Curves::of_all),
      worker_(*database_, study_) {
  database_->insist([&] {
    in_transaction([&] {
      catch_up({});
      queue_tries();
    });
  });
  guard_.begin(ledger_);
}

void Bookkeeper::in_transaction(const Database::Work& work) {
  bool began = false;
  try {
    database_->transaction(study_.id, [&] {
      began = true;
      work();
    });
    worker_.committed();
  } catch (const StorageUnavailable&) {
    if (began) {
      ledger_.distrust();
      worker_.missed_beat();
    }
    throw;
  }
}

// Each only once, however often and on however many machines the command is run.
void Bookkeeper::queue_tries() {
  for (const Json& values : options_.tries) {
    const auto has_them = [&](const Trial& trial) {
      const Json own = trial.fixed.empty() ? to_external(trial.settings) : trial.fixed;
      return !trial.left_out && own.size() == values.size() &&
             std::ranges::all_of(values.items(), [&](const auto& entry) {
               return own.contains(entry.key()) && own[entry.key()] == entry.value();
             });
    };
    if (std::ranges::any_of(ledger_.trials(), has_them)) continue;
    const std::int64_t id = store_.add(std::ssize(ledger_.trials()));
    store_.fix(id, values);
    ledger_.sync(id);
  }
}

bool Bookkeeper::has_reached_target() const {
  const Trial* best = ledger_.best();
  const Direction direction = options_.definition.direction;
  return options_.target && best != nullptr &&
         as_loss(best->value.value_or(0), direction) <= as_loss(*options_.target, direction);
}

std::size_t Bookkeeper::room() const {
  const Tally tally = ledger_.tally();
  if (guard_.holds_back() || has_reached_target() || (exhausted_ && tally.waiting <= unusable_))
    return 0;
  return options_.total - std::min(options_.total, tally.finished + tally.running);
}

bool Bookkeeper::is_done() const {
  // We wait for other workers' trials, to rerun them if their worker dies and to know the best.
  return guard_.holds_back() || (room() == 0 && ledger_.tally().running == 0);
}

Settlement Bookkeeper::settle(const std::list<TrialRun>& runs,
                              std::span<const SharedLease> leases) {
  Settlement settlement;
  const auto before = std::tuple(guard_, exhausted_, unusable_);
  try {
    in_transaction([&] {
      for (const auto& run : runs) store(run, settlement);
      catch_up(runs);
      guard_.observe(ledger_, runs, settlement.finished);
      for (const auto& lease : leases) {
        if (room() > 0 && !settlement.is_disk_full) claim(*lease, runs, settlement);
      }
    });
  } catch (const StorageUnavailable&) {
    std::tie(guard_, exhausted_, unusable_) = before;
    throw;
  }
  return settlement;
}

void Bookkeeper::store(const TrialRun& run, Settlement& settlement) {
  const std::int64_t id = run.trial().id;
  const auto state = store_.state_under(id, worker_.id());
  if (state != TrialState::running) {
    if (run.was_interrupted()) return;
    // We may have stored its end by a commit that we did not hear back from.
    if (run.has_ended() && state == run.end().state) {
      settlement.finished.push_back(id);
    } else {
      settlement.lost.insert(id);
    }
    return;
  }
  const TrialNotes& notes = run.notes();
  // A rerun that has not yet asked for all its parameters must not lose the others.
  const bool is_whole = notes.settings().size() >= run.trial().settings.size() ||
                        (run.has_ended() && !run.was_interrupted());
  if (is_whole && (notes.has_unstored_settings() || (run.has_ended() && options_.is_open())))
    describe(run.trial(), notes.settings());
  if (run.was_interrupted()) return store_.requeue(id);
  if (notes.curve().was_restarted()) store_.forget_curve(id);
  store_.report(id, notes.curve().unstored());
  if (!run.has_ended()) return;
  store_.finish(id, run.end());
  settlement.finished.push_back(id);
}

void Bookkeeper::describe(const Assignment& trial, std::span<const Setting> settings) {
  store_.describe(trial.id, settings,
                  reproducing_command(options_, study_, trial.number, settings));
}

// Brings the ledger up to date, and frees the trials that nobody runs.
void Bookkeeper::catch_up(const std::list<TrialRun>& runs) {
  const WallTime now = WallClock::now();
  worker_.beat(now);
  ledger_.sync();
  const auto alive = worker_.roll_call(now);
  Ids freed;
  for (const Trial* trial : ledger_.unfinished()) {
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
    ledger_.sync(id);
  }
}

void Bookkeeper::claim(const Lease& lease, const std::list<TrialRun>& runs,
                       Settlement& settlement) {
  auto next = advisor_.next();
  if (!next) {
    exhausted_ = true;
    unusable_ = ledger_.tally().waiting;
    return;
  }
  // The old run's end would be taken for the new one's.
  settlement.is_next_still_dying = std::ranges::any_of(runs, [id = next->id](const TrialRun& run) {
    return run.trial().id == id && !run.has_ended();
  });
  if (settlement.is_next_still_dying) return;
  // Without its folder the trial would fail, and so would all that are left of the total.
  std::error_code error;
  std::filesystem::create_directories(study_.trial_folder(next->number), error);
  if (error.value() == ENOSPC || error.value() == EDQUOT) {
    settlement.is_disk_full = true;
    return;
  }
  if (next->id == 0) next->id = store_.add(next->number);
  store_.start(next->id, {.proposal = next->proposal,
                          .worker = worker_.id(),
                          .host = worker_.host(),
                          .devices = index_list(lease.devices())});
  if (!next->settings.empty()) describe(*next, next->settings);
  ledger_.sync(next->id);
  settlement.claimed.push_back(std::move(*next));
}

std::size_t Bookkeeper::close(bool interrupted) {
  const auto left_out = interrupted ? std::vector<std::int64_t>() : guard_.verdict(ledger_);
  database_->insist([&] {
    in_transaction([&] {
      worker_.retire();
      for (const std::int64_t id : left_out) store_.leave_out(id);
      if (!left_out.empty()) ledger_.distrust();
      ledger_.sync();
    });
  });
  return left_out.size();
}

}  // namespace inspan

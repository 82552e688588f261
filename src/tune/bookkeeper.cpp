#include "tune/bookkeeper.h"

#include <algorithm>

#include "base/text.h"

namespace inspan {

Bookkeeper::Bookkeeper(const SearchOptions& options, Database::Patience patience)
    : options_(options),
      database_(options.database, std::move(patience)),
      study_(open_study(database_, options.study_name, options.definition, options.start_mode)),
      store_(database_, study_.id, options.command.space()),
      ledger_(store_, options.command.space(), options.definition.direction),
      worker_(database_, study_) {
  database_.transaction([&] { catch_up(); });
  guard_.begin(ledger_);
}

std::size_t Bookkeeper::room() const {
  const Tally tally = ledger_.tally();
  if (guard_.holds_back() || (exhausted_ && tally.waiting <= unusable_)) return 0;
  return options_.total - std::min(options_.total, tally.finished + tally.running);
}

bool Bookkeeper::is_done() const {
  // We wait for other workers' trials, to rerun them if their worker dies and to know the best.
  return guard_.holds_back() || (room() == 0 && ledger_.tally().running == 0);
}

Settlement Bookkeeper::settle(const std::list<TrialRun>& runs, const std::list<Lease>& leases) {
  Settlement settlement;
  const auto before = std::tuple(guard_, exhausted_, unusable_);
  bool began = false;
  try {
    database_.transaction([&] {
      began = true;
      for (const auto& run : runs) store(run, settlement);
      catch_up();
      guard_.observe(ledger_, runs, settlement.finished);
      for (const auto& lease : leases) {
        if (room() > 0) claim(lease, settlement);
      }
    });
  } catch (const StorageUnavailable&) {
    std::tie(guard_, exhausted_, unusable_) = before;
    rolled_back_ = rolled_back_ || began;
    throw;
  }
  return settlement;
}

void Bookkeeper::store(const TrialRun& run, Settlement& settlement) {
  const std::int64_t id = run.trial().id;
  if (!store_.is_run_by(id, worker_.id())) {
    settlement.lost.insert(id);
  } else if (run.was_interrupted()) {
    store_.requeue(id);
  } else {
    store_.report(id, run.unstored_curve());
    if (!run.has_ended()) return;
    store_.finish(id, run.end());
    settlement.finished.push_back(id);
  }
}

// Brings the ledger up to date, and frees the trials of dead workers.
void Bookkeeper::catch_up() {
  const WallTime now = WallClock::now();
  worker_.beat(now);
  if (std::exchange(rolled_back_, false)) ledger_.clear();
  ledger_.sync();
  const auto alive = worker_.roll_call(now);
  bool freed = false;
  for (const Trial* trial : ledger_.unfinished()) {
    if (trial->worker.empty() || alive.contains(trial->worker)) continue;
    store_.requeue(trial->id);
    freed = true;
  }
  if (freed) ledger_.sync();
}

void Bookkeeper::claim(const Lease& lease, Settlement& settlement) {
  auto next = ledger_.choose(options_.sampler, options_.seed);
  if (!next) {
    exhausted_ = true;
    unusable_ = ledger_.tally().waiting;
    return;
  }
  store_.start(next->id,
               {.point = next->point,
                .worker = worker_.id(),
                .devices = index_list(lease.devices()),
                .reproduce = reproducing_command(options_, study_, next->number, next->point)});
  ledger_.sync();
  settlement.claimed.push_back(std::move(*next));
}

std::size_t Bookkeeper::close(bool interrupted) {
  const auto left_out = interrupted ? std::vector<std::int64_t>() : guard_.verdict(ledger_);
  database_.transaction([&] {
    worker_.retire();
    for (const std::int64_t id : left_out) store_.leave_out(id);
    if (!left_out.empty()) ledger_.clear();
    ledger_.sync();
  });
  return left_out.size();
}

}  // namespace inspan

#include "tuning/loop/trial_queue.h"

#include "tuning/search/distribution.h"

namespace inspan {

void queue_tries(std::span<const Json> tries, TrialStore& store, TrialCache& cache) {
  if (tries.empty()) return;
  // 1 and 1.0 are the same value, and the order of names means nothing.
  const auto key_of = [](const Json& values) {
    std::map<std::string, std::string> key;
    for (const auto& [name, value] : values.items())
      key[name] = dump_json(value.is_number() ? Json(value.get<double>()) : value);
    return key;
  };
  std::map<std::map<std::string, std::string>, const Trial*> known;
  for (const Trial& trial : cache.trials()) {
    if (trial.left_out) continue;
    for (const Json& values : {trial.fixed, to_external(trial.settings)}) {
      const auto [entry, is_new] = known.emplace(key_of(values), &trial);
      if (trial.state != TrialState::fail) entry->second = &trial;
    }
  }
  Ids failed;
  for (std::int64_t number = std::ssize(cache.trials()); const Json& values : tries) {
    const auto [entry, is_new] = known.emplace(key_of(values), nullptr);
    if (is_new) store.fix(store.add(number++), values);
    if (const Trial* trial = std::exchange(entry->second, nullptr)) failed.push_back(trial->id);
  }
  cache.sync();
  queue_reruns(failed, store, cache);
}

std::size_t queue_reruns(const Ids& trials, TrialStore& store, TrialCache& cache) {
  std::int64_t count = 0;
  for (const std::int64_t id : std::set(trials.begin(), trials.end())) {
    const Trial* trial = cache.find(id);
    if (trial == nullptr || trial->state != TrialState::fail || trial->left_out) continue;
    store.rerun(*trial, std::ssize(cache.trials()) + count++);
  }
  if (count > 0) cache.sync();
  return count;
}

void queue_repeats(std::span<const Repeat> repeats, TrialStore& store, TrialCache& cache) {
  if (repeats.empty()) return;
  std::map<std::pair<std::int64_t, std::size_t>, std::int64_t> known;
  for (const Trial& trial : cache.trials()) {
    if (trial.repeats && !trial.left_out) known[*trial.repeats] = trial.id;
  }
  Ids stored;
  for (std::int64_t number = std::ssize(cache.trials());
       const auto& [trial, time, values] : repeats) {
    if (const auto found = known.find({trial, time}); found != known.end()) {
      stored.push_back(found->second);
      continue;
    }
    const std::int64_t id = store.add(number++);
    store.fix(id, values);
    store.mark_as_repeat(id, trial, time);
  }
  cache.sync();
  queue_reruns(stored, store, cache);
}

}  // namespace inspan

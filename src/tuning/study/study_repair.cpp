#include "tuning/study/study_repair.h"

#include <algorithm>

#include "base/text.h"
#include "tuning/study/schema.h"
#include "tuning/study/sqlite.h"
#include "tuning/study/trial_reader.h"
#include "tuning/study/trial_store.h"

namespace inspan {

void StudyRepair::check() const {
  if (database_.location().is_server()) return;
  const auto names =
      database_.query("SELECT study_name FROM studies WHERE study_id = ?", {study_.id});
  if (!names.empty() && names.front().text(0) == study_.name) return;
  // Where our own row is left, the study was deleted from the same file, and on purpose.
  if (database_.query("SELECT 1 FROM inspan_workers WHERE worker_id = ?", {worker_}).empty())
    throw StorageReplaced("the database {} was overwritten", database_.location().name());
}

void StudyRepair::note(const StorageReplaced& error) {
  if (cause_.empty()) cause_ = error.what();
  ++replacements_;
}

void StudyRepair::restore_study() {
  ensure_schema(database_);
  const auto rows = database_.query(
      "SELECT study_id, study_name FROM studies WHERE study_id = ? OR study_name = ?",
      {study_.id, study_.name});
  for (const auto& row : rows) {
    if (row.integer(0) != study_.id || row.text(1) != study_.name)
      throw Error("it holds another study");
  }
  if (rows.empty()) {
    database_.query("INSERT INTO studies (study_id, study_name) VALUES (?, ?)",
                    {study_.id, study_.name});
    store_directions(database_, study_.id, definition_);
  }
  for (const Json known = study_.attributes; const auto& [key, value] : known.items()) {
    if (read_study_attribute(database_, study_.id, key).is_null())
      set_study_attribute(database_, study_, key, value);
  }
}

void StudyRepair::restore_curves(const Ids& trials) {
  const Path file = former_sqlite_file(database_);
  if (std::error_code ignored; trials.empty() || !std::filesystem::exists(file, ignored)) return;
  const auto former = open_sqlite({.file = file}, Access::read, [](auto) { return false; });
  TrialStore store(database_, study_.id);
  TrialReader(*former, study_.id).read_curves(trials, [&](std::int64_t id, CurvePoint point) {
    store.report(id, std::array{point});
  });
}

std::size_t StudyRepair::restore_trials(std::span<const Trial> trials) {
  TrialReader reader(database_, study_.id);
  TrialStore store(database_, study_.id);
  const auto stored = reader.load(reader.ids_after(0));
  std::size_t restored = 0;
  Ids unfinished_there;
  for (std::size_t place = 0; const Trial& trial : trials) {
    const Trial* there = place < stored.size() ? &stored[place] : nullptr;
    ++place;
    // One that is paused there may have gone on since.
    const bool is_over_there = there != nullptr && there->is_finished() && !there->is_paused;
    const bool is_ours = trial.is_finished() || trial.worker == worker_;
    const bool is_another =
        there != nullptr
            ? there->id != trial.id ||
                  (is_ours && is_over_there && !trial.is_paused && there->worker != trial.worker)
            : !database_.query("SELECT 1 FROM trials WHERE trial_id = ?", {trial.id}).empty();
    if (is_another) throw Error("it holds other trials");
    if (there == nullptr || (is_ours && !is_over_there)) unfinished_there.push_back(trial.id);
    if (there == nullptr || (is_ours && !is_over_there &&
                             (there->state != trial.state || there->duration != trial.duration ||
                              there->worker != trial.worker))) {
      store.restore(trial);
      ++restored;
    }
    if (trial.left_out) store.leave_out(trial.id);
    // Without its row, another worker would be taken for dead.
    if (trial.state != TrialState::running || trial.worker.empty()) continue;
    database_.query(
        R"(INSERT INTO inspan_workers (worker_id, study_id, host, boot_id, heartbeat)
           VALUES (?, ?, ?, '', 1) ON CONFLICT (worker_id) DO NOTHING)",
        {trial.worker, study_.id, trial.host});
  }
  restore_curves(unfinished_there);
  return restored;
}

void StudyRepair::repair(std::span<const Trial> trials) {
  // A file that is still being copied looks damaged for a moment.
  constexpr int most_replacements = 4;
  std::size_t restored = 0;
  try {
    if (replacements_ > most_replacements) throw Error("it cannot be read");
    database_.transaction(study_.id, [&] {
      restore_study();
      restored = restore_trials(trials);
    });
  } catch (const StorageUnavailable&) {
    throw;
  } catch (const Error& error) {
    if (!refusal_.empty()) throw StorageUnavailable("{}, and {}", cause_, error.what());
    refusal_ = error.what();
    replacements_ = 0;
    Path file = database_.location().file;
    file.replace_extension(
        fmt::format("rescued-{}{}", worker_.substr(0, 6), file.extension().string()));
    switch_sqlite_file(database_, file);
    throw StorageUnavailable("{}", cause_);
  }
  std::error_code ignored;
  std::filesystem::remove(former_sqlite_file(database_), ignored);
  const std::string file = database_.location().name();
  if (!refusal_.empty()) {
    news_ = fmt::format(
        "{0}, and is left as it is now, since {1}\n"
        "the study goes on in {2}; to read or resume it, pass --storage {2}",
        cause_, refusal_, file);
  } else {
    news_ = fmt::format(
        "{}\nthe study is whole, and goes on in {}{}", cause_, file,
        restored > 0 ? fmt::format(", which lacked {}", count_of(restored, "trial")) : "");
  }
  cause_.clear();
  refusal_.clear();
  replacements_ = 0;
}

}  // namespace inspan

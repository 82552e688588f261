#include "tuning/study/removal.h"

#include <fcntl.h>

#include <array>

#include "machine/os/file_lock.h"
#include "machine/os/host.h"
#include "tuning/study/worker.h"

namespace inspan {

bool is_being_searched(Database& database, const StoredStudy& study) {
  const auto is_alive = [&](const SqlRow& worker) {
    const Path path = worker_lock_path(study.folder(database.location()), worker.text(0));
    const bool is_here = worker.text(1) == host_name();
    const Fd lock(is_here ? open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1);
    const Seconds silence(to_unix_seconds(WallClock::now()) - worker.real(2));
    return lock ? is_locked(lock) : silence < 4 * Worker::heartbeat_interval;
  };
  return std::ranges::any_of(
      database.query("SELECT worker_id, host, heartbeat FROM inspan_workers WHERE study_id = ?",
                     {study.id}),
      is_alive);
}

void delete_study(Database& database, const StoredStudy& study) {
  // A query must be a literal.
  constexpr std::array queries{
      "DELETE FROM trial_params WHERE trial_id IN (SELECT trial_id FROM trials WHERE study_id = ?)",
      "DELETE FROM trial_values WHERE trial_id IN (SELECT trial_id FROM trials WHERE study_id = ?)",
      R"(DELETE FROM trial_intermediate_values
         WHERE trial_id IN (SELECT trial_id FROM trials WHERE study_id = ?))",
      R"(DELETE FROM trial_heartbeats
         WHERE trial_id IN (SELECT trial_id FROM trials WHERE study_id = ?))",
      R"(DELETE FROM trial_user_attributes
         WHERE trial_id IN (SELECT trial_id FROM trials WHERE study_id = ?))",
      R"(DELETE FROM trial_system_attributes
         WHERE trial_id IN (SELECT trial_id FROM trials WHERE study_id = ?))",
      "DELETE FROM trials WHERE study_id = ?",
      "DELETE FROM study_directions WHERE study_id = ?",
      "DELETE FROM study_user_attributes WHERE study_id = ?",
      "DELETE FROM study_system_attributes WHERE study_id = ?",
      "DELETE FROM inspan_workers WHERE study_id = ?",
      "DELETE FROM studies WHERE study_id = ?"};
  for (const char* query : queries) database.query(query, {study.id});
}

std::optional<Path> removable_folder(const StoredStudy& study, const Location& location) {
  const Path folder = study.folder(location).lexically_normal();
  const std::string name = folder.filename();
  const Path usual = (location.home() / location.studies_folder() / name).lexically_normal();
  std::error_code ignored;
  const bool is_ours = folder == usual && name.starts_with(file_name_for(study.name));
  return is_ours && std::filesystem::is_directory(folder, ignored) ? std::optional(folder)
                                                                   : std::nullopt;
}

}  // namespace inspan

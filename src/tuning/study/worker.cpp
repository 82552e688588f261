#include "tuning/study/worker.h"

#include <fcntl.h>
#include <unistd.h>

#include "machine/os/file_lock.h"
#include "machine/os/host.h"

namespace inspan {

Worker::Worker(Database& database, const Study& study)
    : database_(database),
      study_(study.id),
      folder_(study.folder),
      id_(random_id()),
      host_(host_name()),
      boot_(boot_id()),
      lock_(open_file(lock_path(id_), O_RDWR | O_CREAT)) {
  try {
    if (try_lock(lock_)) return;
  } catch (const Error&) {
    // Some cluster file systems have no flock. Without the file, others go by our heartbeat.
    lock_.close();
  }
  unlink(lock_path(id_).c_str());
}

void Worker::beat(Instant now) {
  // If we could not write for a while, others may not have been able to either.
  if (now - last_beat_ > 2 * heartbeat_interval) sightings_.clear();
  // A write costs a commit, so we skip it while our row is there and fresh.
  const bool fresh = now - last_beat_ < heartbeat_interval / 2;
  if (fresh && !database_.query("SELECT 1 FROM inspan_workers WHERE worker_id = ?", {id_}).empty())
    return;
  last_beat_ = now;
  database_.query(
      R"(INSERT INTO inspan_workers (worker_id, study_id, host, boot_id, heartbeat)
         VALUES (?, ?, ?, ?, ?)
         ON CONFLICT (worker_id) DO UPDATE SET heartbeat = excluded.heartbeat)",
      {id_, study_, host_, boot_, to_unix_seconds(WallClock::now())});
}

void Worker::retire() {
  // NFS keeps a file that is removed while it is open.
  lock_.close();
  forget(id_);
}

std::set<std::string> Worker::live_workers(Instant now) {
  std::set<std::string> alive{id_};
  for (const auto& worker : database_.query(
           R"(SELECT worker_id, host, boot_id, heartbeat FROM inspan_workers
              WHERE study_id = ? AND worker_id != ?)",
           {study_, id_})) {
    if (is_alive(worker, now)) {
      alive.insert(worker.text(0));
    } else {
      forget(worker.text(0));
    }
  }
  return alive;
}

bool Worker::is_alive(const SqlRow& worker, Instant now) {
  // The name outlasts a reboot, and the boot id a container.
  const bool same_host = worker.text(1) == host_ || (!boot_.empty() && worker.text(2) == boot_);
  const Path path = lock_path(worker.text(0));
  const Fd lock(same_host ? open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1);
  return lock ? is_locked(lock) : has_pulse(worker.text(0), worker.real(3), now);
}

// Goes by our own clock alone, since two hosts' clocks may differ.
bool Worker::has_pulse(const std::string& other, double heartbeat, Instant now) {
  auto& sighting = sightings_[other];
  if (sighting.heartbeat != heartbeat) sighting = {.heartbeat = heartbeat, .since = now};
  return now - sighting.since < 4 * heartbeat_interval;
}

void Worker::forget(const std::string& worker) {
  database_.query("DELETE FROM inspan_workers WHERE worker_id = ?", {worker});
  forgotten_.insert(worker);
  sightings_.erase(worker);
}

void Worker::committed() {
  for (const auto& worker : std::exchange(forgotten_, {})) unlink(lock_path(worker).c_str());
}

}  // namespace inspan

#pragma once

#include <map>
#include <set>
#include <string>

#include "tuning/study/database.h"
#include "tuning/study/study.h"

namespace inspan {

inline Path worker_lock_path(const Path& study_folder, const std::string& worker) {
  return study_folder / (".worker-" + Path(worker).filename().string());
}

// This process as one of those that work on a study. A worker is alive by its lock on the same
// host, so that its trials are rerun the moment it dies, and by its heartbeat from another.
class Worker {
 public:
  static constexpr auto heartbeat_interval = 15s;

  Worker(Database& database, const Study& study);

  const std::string& id() const { return id_; }
  const std::string& host() const { return host_; }
  // Keepers inherit it, so that a trial is not rerun while its old processes are still dying.
  int lock_fd() const { return lock_.get(); }

  // After a transaction that failed: our beat is lost, and others may have lost theirs.
  void missed_beat() {
    last_beat_ = Instant() - 1h;
    forgotten_.clear();
  }

  // Removes the lock files of forgotten workers. A row without its file would look alive for a
  // minute.
  void committed();

  // These three need a transaction.
  void beat(Instant now);
  void retire();
  // The study's live workers, this one included. Forgets those that it finds dead.
  std::set<std::string> live_workers(Instant now);

 private:
  struct SeenHeartbeat {
    double heartbeat = 0;
    Instant since;  // when we first saw that heartbeat
  };

  Path lock_path(const std::string& worker) const { return worker_lock_path(folder_, worker); }
  bool is_alive(const SqlRow& worker, Instant now);
  bool has_pulse(const std::string& other, double heartbeat, Instant now);
  void forget(const std::string& worker);

  Database& database_;
  std::int64_t study_;
  Path folder_;
  std::string id_;
  std::string host_;
  std::string boot_;
  Fd lock_;
  Instant last_beat_ = Instant() - 1h;
  std::set<std::string> forgotten_;
  std::map<std::string, SeenHeartbeat> sightings_;
};

}  // namespace inspan

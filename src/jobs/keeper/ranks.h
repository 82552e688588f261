#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "jobs/job/protocol.h"
#include "jobs/job/warm_start.h"
#include "jobs/keeper/rank_output.h"
#include "machine/os/poll_set.h"

namespace inspan {

// One attempt at a job, in its keeper: the ranks from their start until no process is left or it is
// time to kill what is.
class Ranks {
 public:
  Ranks(const KeeperSpec& spec, RankOutput& output, JobResult& result);

  // Ranks without a warm process start cold.
  void start(std::vector<WarmRank> warm_ranks);
  void obey(const Order& order);
  // Ends the job because of a limit, with `reason` as its error.
  void give_up(const std::string& reason);

  // Whether the grace after a Ctrl-C has just ended at a debugger's prompt, so that the job goes
  // on.
  bool take_debugger_interrupt() { return std::exchange(forgiven_, false); }

  void watch(PollSet& events) const;
  // Collects those that have ended, and acts on that. False when the attempt is over.
  bool step(bool had_output);

  // Whether all is still well: nothing has failed, and nobody has asked them to end.
  bool is_working() const { return !stopping_ && result_.succeeded() && !running_.empty(); }
  // Process ids to ranks, counted over all nodes.
  const std::map<pid_t, int>& running() const { return running_; }

 private:
  void reap();
  void stop_others();
  void stop(int signal, Clock::duration grace, bool already_sent);
  void stop_leftovers();

  const KeeperSpec& spec_;
  RankOutput& output_;
  JobResult& result_;
  std::uint64_t oom_kills_at_start_;
  std::map<pid_t, int> running_;
  std::set<pid_t> asked_groups_;
  bool stopping_ = false;
  bool by_keyboard_ = false;
  bool forgiven_ = false;
  Instant stop_others_at_ = never;
  std::optional<Instant> last_rank_ended_;
  Instant stop_leftovers_at_ = never;
  Instant kill_at_ = never;
};

}  // namespace inspan

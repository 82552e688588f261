#include "jobs/keeper/ranks.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "machine/os/proc.h"
#include "machine/os/reaper.h"

namespace inspan {
namespace {

// How long processes get between being asked to end and being killed.
constexpr Clock::duration grace_after_failure = 5s;
constexpr auto grace_for_leftovers = 2s;
// A rank that raised closes its sockets before it exits, so its victims can end before it does.
constexpr auto wait_for_culprit = 3s;

// A shell passes no signal on, and runs its own trap only once its command has ended.
void signal_wrapped(pid_t process, int signal) {
  std::error_code ignored;
  const Path program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), ignored);
  if (!is_shell(program)) return;
  for (const pid_t child : children_of(process)) {
    signal_wrapped(child, signal);
    kill(child, signal);
  }
}

Writers writers_of(const KeeperSpec& spec) {
  if (is_launcher(spec.command.arguments)) return Writers::launcher;
  // A shell script may start torchrun.
  return spec.single || is_shell(spec.command.program) ? Writers::maybe_ranks : Writers::one_rank;
}

}  // namespace

Ranks::Ranks(const KeeperSpec& spec, RankOutput& output, JobResult& result)
    : spec_(spec), output_(output), result_(result), oom_kills_at_start_(oom_kill_count()) {}

void Ranks::start(std::vector<WarmRank> warm_ranks) {
  const Rendezvous& rendezvous = spec_.rendezvous;
  for (std::size_t rank = 0; rank < rendezvous.ranks; ++rank) {
    SpawnOptions options{
        .program = spec_.command.program,
        .arguments = spec_.command.arguments,
        .environment =
            spec_.single ? spec_.environment
                         : rank_environment(spec_.environment, rendezvous, rank, spec_.log_folder),
        .grouping = shares_terminal(spec_.output) ? Grouping::join_group : Grouping::new_group,
        .group = spec_.launcher_group,
        .die_with_parent = true};
    const auto ends = output_.connect(rank, options);
    const pid_t pid =
        rank < warm_ranks.size() ? wake(std::move(warm_ranks[rank]), options) : spawn(options);
    running_[pid] = static_cast<int>(rendezvous.first_rank() + rank);
  }
}

void Ranks::obey(const Order& order) {
  if (order.kind == Order::Kind::resize) return output_.resize();
  if (order.kind == Order::Kind::forward) {
    for (const auto& [pid, rank] : running_) kill(pid, order.signal);
    return;
  }
  if (order.kind == Order::Kind::pause || order.kind == Order::Kind::resume) {
    const int signal = order.kind == Order::Kind::pause ? SIGSTOP : SIGCONT;
    for (const pid_t process : descendants_of(getpid())) kill(process, signal);
    return;
  }
  const int signal = order.kind == Order::Kind::kill ? SIGKILL : order.signal;
  if (is_working()) result_.stop_signal = signal;
  by_keyboard_ = signal == SIGINT && order.from_terminal && shares_terminal(spec_.output);
  if (order.kind == Order::Kind::kill) {
    kill_at_ = Clock::now();
  } else if (!stopping_) {
    stop(signal, spec_.limits.grace,
         order.from_terminal && signal != SIGHUP && shares_terminal(spec_.output));
  }
}

void Ranks::give_up(const std::string& reason) {
  result_.error = reason;
  result_.error_status = limit_status;
  stop(SIGTERM, spec_.limits.grace, false);
}

void Ranks::watch(PollSet& events) const {
  events.wake_at(std::min({stop_others_at_, stop_leftovers_at_, kill_at_}));
}

bool Ranks::step(bool had_output) {
  reap();
  const bool is_time_to_kill = Clock::now() >= kill_at_;
  if (is_time_to_kill && by_keyboard_ && !running_.empty() && output_.is_at_prompt()) {
    kill_at_ = never;
    stopping_ = by_keyboard_ = false;
    result_.stop_signal = 0;
    forgiven_ = true;
    return true;
  }
  if (!has_children() || is_time_to_kill) return false;
  if (Clock::now() >= stop_others_at_) stop_others();
  // A filter such as `tee` may still hold the job's last lines, and ends by itself.
  if (running_.empty() && (!last_rank_ended_ || (had_output && stop_leftovers_at_ != never))) {
    last_rank_ended_ = last_rank_ended_.value_or(Clock::now());
    stop_leftovers_at_ = std::min(Clock::now() + 1s, *last_rank_ended_ + 5s);
  }
  if (Clock::now() >= stop_leftovers_at_) stop_leftovers();
  return true;
}

void Ranks::reap() {
  int raw = 0;
  for (pid_t child = 0; (child = waitpid(-1, &raw, WNOHANG | __WALL)) > 0;) {
    const auto ended = running_.extract(child);
    const auto status = ExitStatus::from_wait(raw);
    if (ended.empty() || status.succeeded() || stopping_ || result_.stop_signal != 0) continue;
    const int rank = ended.mapped();
    auto failure = analyse_failure(rank, status, output_.tail(rank - spec_.rendezvous.first_rank()),
                                   writers_of(spec_));
    const bool killed = status.shell_code() == 128 + SIGKILL ||
                        contains(failure.exception, "Killed") ||
                        contains(failure.exception, "SIGKILL");
    failure.oom_killed = killed && oom_kill_count() > oom_kills_at_start_;
    const auto patience = failure.lost_peer ? wait_for_culprit : 0s;
    stop_others_at_ = std::min(stop_others_at_, Clock::now() + patience);
    result_.failures.push_back(failure);
  }
}

void Ranks::stop_others() {
  for (const auto& [pid, rank] : running_) result_.stopped_ranks.push_back(rank);
  std::ranges::sort(result_.stopped_ranks);
  stop(SIGTERM, std::min(grace_after_failure, spec_.limits.grace), false);
}

void Ranks::stop(int signal, Clock::duration grace, bool already_sent) {
  stopping_ = true;
  stop_others_at_ = never;
  kill_at_ = std::min(kill_at_, Clock::now() + grace);
  for (const auto& [pid, rank] : running_) {
    // Signal the group: loader workers would outlive their rank.
    const pid_t target = shares_terminal(spec_.output) ? pid : -pid;
    if (!already_sent && target > 0 && spec_.output != OutputMode::inherit)
      signal_wrapped(pid, signal);
    if (!already_sent) kill(target, signal);
    kill(target, SIGCONT);
    if (signal == SIGTERM) asked_groups_.insert(pid);
  }
}

// Helpers such as metric uploaders get a moment to finish.
void Ranks::stop_leftovers() {
  stop_leftovers_at_ = never;
  if (result_.stop_signal == 0 && result_.error.empty()) {
    kill_at_ = std::min(kill_at_, Clock::now() + grace_for_leftovers);
  }
  for (const pid_t process : descendants_of(getpid())) {
    const auto stat = read_process_stat(process);
    if (!stat || asked_groups_.contains(stat->group)) continue;
    kill(process, SIGTERM);
    kill(process, SIGCONT);
  }
}

}  // namespace inspan

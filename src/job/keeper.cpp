#include "job/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "job/protocol.h"
#include "job/rank_output.h"
#include "os/proc.h"
#include "os/reaper.h"
#include "os/signals.h"

namespace inspan {
namespace {

// How long processes get between being asked to end and being killed.
constexpr auto grace_after_stop = 10s;
constexpr auto grace_after_failure = 5s;
constexpr auto grace_for_leftovers = 2s;
// A rank that raised closes its sockets before it exits, so its victims can end before it does.
constexpr auto wait_for_culprit = 3s;

class Keeper {
 public:
  Keeper(KeeperSpec spec, Fd launcher)
      : spec_(std::move(spec)), launcher_(std::move(launcher)), output_(spec_) {
    for (const int fd : spec_.lease_fds) fcntl(lease_.emplace_back(fd).get(), F_SETFD, FD_CLOEXEC);
  }

  void run() {
    try {
      start_ranks();
      supervise();
    } catch (const Error& error) {
      result_.error = error.what();
      result_.error_status = error.exit_status().value_or(0);
    }
    reaper_.kill_strays();
    for (auto& fd : lease_) fd.close();
    const std::string message = encode(result_);
    send(launcher_.get(), message.data(), message.size(), MSG_NOSIGNAL);
    output_.finish();
  }

 private:
  bool shares_terminal() const { return spec_.output == OutputMode::inherit; }

  void start_ranks() {
    for (std::size_t rank = 0; rank < spec_.rendezvous.ranks; ++rank) {
      SpawnOptions options{
          .program = spec_.command.program,
          .arguments = spec_.command.arguments,
          .environment = spec_.single ? spec_.environment
                                      : rank_environment(spec_.environment, spec_.rendezvous, rank),
          .grouping = shares_terminal() ? Grouping::join_group : Grouping::new_group,
          .group = spec_.launcher_group,
          .die_with_parent = true};
      const auto ends = output_.connect(rank, options);
      ranks_[spawn(options)] = static_cast<int>(rank);
    }
  }

  void supervise() {
    for (;;) {
      PollSet events;
      events.wake_on(signals_.fd());
      events.wake_on(launcher_.get());
      events.wake_at(std::min(stop_others_at_, kill_at_));
      output_.watch(events);
      events.wait();

      take_orders();
      output_.forward();
      reap();
      if (!has_children() || Clock::now() >= kill_at_) return;
      if (Clock::now() >= stop_others_at_) stop_others();
      if (ranks_.empty() && !leftovers_asked_) stop_leftovers();
    }
  }

  void take_orders() {
    while (const auto signal = signals_.next()) {
      if (signal->number != SIGCHLD) obey({.signal = signal->number});
    }
    Order order;
    ssize_t size = 0;
    while ((size = recv(launcher_.get(), &order, sizeof order, MSG_DONTWAIT)) > 0) obey(order);
    // The launcher is dead, and nobody asked for a job to outlive it.
    if (size == 0 || errno != EAGAIN) obey({.kind = Order::Kind::kill});
  }

  void obey(const Order& order) {
    if (order.kind == Order::Kind::pause || order.kind == Order::Kind::resume) {
      const int signal = order.kind == Order::Kind::pause ? SIGSTOP : SIGCONT;
      for (const pid_t process : descendants_of(getpid())) kill(process, signal);
      return;
    }
    const bool ended_by_itself = ranks_.empty() || !result_.failures.empty();
    if (order.kind == Order::Kind::kill) {
      kill_at_ = Clock::now();
    } else if (!stopping_) {
      stop_ranks(order.signal, grace_after_stop, order.from_terminal && shares_terminal());
    }
    if (!ended_by_itself && result_.stop_signal == 0) {
      result_.stop_signal = order.kind == Order::Kind::kill ? SIGKILL : order.signal;
    }
  }

  void reap() {
    int raw = 0;
    for (pid_t child = 0; (child = waitpid(-1, &raw, WNOHANG | __WALL)) > 0;) {
      const auto rank = ranks_.extract(child);
      const auto status = ExitStatus::from_wait(raw);
      if (rank.empty() || status.succeeded() || stopping_ || result_.stop_signal != 0) continue;
      const auto failure = analyse_failure(rank.mapped(), status, output_.tail(rank.mapped()));
      const auto patience = failure.lost_peer ? wait_for_culprit : 0s;
      stop_others_at_ = std::min(stop_others_at_, Clock::now() + patience);
      result_.failures.push_back(failure);
    }
  }

  void stop_others() {
    for (const auto& [pid, rank] : ranks_) result_.stopped_ranks.push_back(rank);
    std::ranges::sort(result_.stopped_ranks);
    stop_ranks(SIGTERM, grace_after_failure, false);
  }

  void stop_ranks(int signal, Clock::duration grace, bool already_sent) {
    stopping_ = true;
    stop_others_at_ = never;
    kill_at_ = std::min(kill_at_, Clock::now() + grace);
    for (const auto& [pid, rank] : ranks_) {
      // Signal the group: loader workers would outlive their rank.
      const pid_t target = shares_terminal() ? pid : -pid;
      if (!already_sent) kill(target, signal);
      kill(target, SIGCONT);
      if (signal == SIGTERM) asked_groups_.insert(pid);
    }
  }

  // Helpers such as metric uploaders get a moment to finish.
  void stop_leftovers() {
    leftovers_asked_ = true;
    if (result_.stop_signal == 0) kill_at_ = std::min(kill_at_, Clock::now() + grace_for_leftovers);
    for (const pid_t process : descendants_of(getpid())) {
      const auto stat = read_process_stat(process);
      if (!stat || asked_groups_.contains(stat->group)) continue;
      kill(process, SIGTERM);
      kill(process, SIGCONT);
    }
  }

  KeeperSpec spec_;
  Fd launcher_;
  std::vector<Fd> lease_;
  Reaper reaper_;
  SignalQueue signals_{SIGCHLD, SIGTERM, SIGINT, SIGHUP};
  RankOutput output_;
  std::map<pid_t, int> ranks_;  // those still running
  std::set<pid_t> asked_groups_;
  JobResult result_;
  bool stopping_ = false;
  bool leftovers_asked_ = false;
  Instant stop_others_at_ = never;
  Instant kill_at_ = never;
};

}  // namespace

int keep_job(std::span<const std::string> arguments) {
  prctl(PR_SET_NAME, std::string(keeper_name).c_str());
  if (arguments.size() != 2) throw UsageError("{} is started only by inspan", keeper_name);
  const auto inherited = [&](std::size_t i) {
    return Fd(static_cast<int>(parse_integer(arguments[i]).value_or(-1)));
  };
  Fd launcher = inherited(0);
  fcntl(launcher.get(), F_SETFD, FD_CLOEXEC);
  auto spec = decode_spec(read_all(inherited(1).get(), gibibyte).value_or(""));
  Keeper(std::move(spec), std::move(launcher)).run();
  return 0;
}

}  // namespace inspan

#include "jobs/keeper/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/numbers.h"
#include "jobs/keeper/health_watch.h"
#include "jobs/keeper/node_watch.h"
#include "jobs/keeper/ranks.h"
#include "jobs/keeper/stall_policy.h"
#include "machine/os/file_lock.h"
#include "machine/os/port.h"
#include "machine/os/proc.h"
#include "machine/os/reaper.h"
#include "machine/os/signals.h"

namespace inspan {
namespace {

Instant deadline_after(Clock::duration limit) {
  return limit > 0s ? Clock::now() + limit : never;
}

class Keeper {
 public:
  Keeper(KeeperSpec spec, Fd launcher, std::vector<WarmRank> warm_ranks)
      : spec_(std::move(spec)),
        launcher_(std::move(launcher)),
        warm_ranks_(std::move(warm_ranks)),
        output_(spec_) {
    for (const int fd : spec_.lease_fds) fcntl(lease_.emplace_back(fd).get(), F_SETFD, FD_CLOEXEC);
    for (const int fd : spec_.held_fds) fcntl(fd, F_SETFD, FD_CLOEXEC);
    // The reaper spares the children that we start with.
    for (const auto& warm_rank : warm_ranks_) reaper_.forget(warm_rank.pid);
  }

  void run() {
    try {
      for (attempt(); should_restart(); attempt()) prepare_restart();
    } catch (const Error& error) {
      result_.error = error.what();
      result_.error_status = error.exit_status().value_or(0);
      reaper_.kill_strays();
    }
    // Unlocked as well, since a launcher that is stopped cannot close its own copies.
    for (auto& fd : lease_) {
      if (!spec_.shares_lease) unlock_for_all(fd);
      fd.close();
    }
    result_.usage = health_.usage();
    tell_launcher(result_, 0);
    output_.finish();
    wait_for_reader();
  }

 private:
  // A pager may take its time, but must not keep a job alive that was told to end.
  void wait_for_reader() {
    while (!output_.queue().wait_until_written(50ms)) {
      for (const Order& order : take_orders()) note_ending(order);
      if (Clock::now() < leave_at_) continue;
      output_.queue().write_logs_now();
      _exit(0);
    }
  }
  void tell_launcher(const KeeperMessage& message, int flags) const {
    const std::string bytes = encode(message);
    send(launcher_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | flags);
  }

  // A launcher that is stopped must not hold us up.
  void warn(KeeperWarning warning) const { tell_launcher(std::move(warning), MSG_DONTWAIT); }

  void attempt() {
    Ranks ranks(spec_, output_, result_);
    ranks.start(std::exchange(warm_ranks_, {}));
    stall_.excuse(Clock::now());
    bool had_output = false;
    do {
      if (ranks.take_debugger_interrupt()) tell_launcher(DebuggerInterrupt(), MSG_DONTWAIT);
      PollSet events;
      events.wake_on(signals_.fd());
      events.wake_on(launcher_.get());
      ranks.watch(events);
      output_.watch(events);
      health_.watch(events);
      if (ranks.is_working()) events.wake_at(time_limit_);
      if (ranks.is_working() && !paused_) nodes_.watch(events);
      events.wait();

      for (const Order& order : take_orders()) obey(order, ranks);

      had_output = output_.forward();
      if (had_output) stall_.excuse(Clock::now());
      if (const int code = output_.queue().take_error()) {
        warn({.text = fmt::format("some output cannot be written ({}); the job goes on",
                                  errno_text(code))});
      }
      const bool has_looked = health_.poll(known_ranks(ranks), stall_);
      if (ranks.is_working()) enforce_limits(ranks, has_looked);
    } while (ranks.step(had_output));
    reaper_.kill_strays();
  }

  bool should_restart() const {
    return !result_.failures.empty() && !told_to_end_ && Clock::now() < time_limit_ &&
           spec_.rendezvous.restart < spec_.limits.restarts;
  }

  void prepare_restart() {
    output_.finish();
    Rendezvous& rendezvous = spec_.rendezvous;
    // The old port lingers in TIME_WAIT, and a rank could reach what is left of the old store.
    rendezvous.cluster.port = port_.emplace().port();
    warn({.text = fmt::format("{}\nrestarting all ranks ({} of {})",
                              describe(first_cause(result_.failures), rendezvous.ranks == 1),
                              ++rendezvous.restart, spec_.limits.restarts),
          .new_port = rendezvous.cluster.port});
    result_ = {};
  }

  std::vector<Order> take_orders() {
    std::vector<Order> orders;
    while (const auto signal = signals_.next()) {
      if (signal->number == SIGTERM || signal->number == SIGINT || signal->number == SIGHUP) {
        orders.push_back({.signal = signal->number});
      }
    }
    std::optional<std::string> message;
    while ((message = receive_message(launcher_.get())) && !message->empty()) {
      if (message->size() == sizeof(Order)) {
        std::memcpy(&orders.emplace_back(), message->data(), sizeof(Order));
      } else {
        health_.take_gpus(decode_gpu_update(*message));
      }
    }
    // The launcher is dead, and nobody asked for a job to outlive it.
    if (!message) orders.push_back({.kind = Order::Kind::kill});
    return orders;
  }

  void note_ending(const Order& order) {
    using enum Order::Kind;
    told_to_end_ = told_to_end_ || order.kind == stop || order.kind == kill;
    if (order.kind == kill) leave_at_ = std::min(leave_at_, Clock::now() + 1s);
    if (order.kind == stop && !order.from_terminal) {
      leave_at_ = std::min(leave_at_, Clock::now() + spec_.limits.grace + 1s);
    }
  }

  void obey(const Order& order, Ranks& ranks) {
    using enum Order::Kind;
    if (order.kind == end_as_idle) {
      if (!ranks.is_working()) return;
      return ranks.give_up(fmt::format("its {} ran nothing for {}, so --idle-timeout ended the job",
                                       spec_.on_gpus ? "GPUs" : "cores",
                                       format_duration(spec_.limits.idle)));
    }
    note_ending(order);
    if (order.kind != resize && order.kind != forward) paused_ = order.kind == pause;
    if (order.kind == resume) stall_.excuse(Clock::now());
    ranks.obey(order);
  }

  // Under --single, the processes that matter are not our ranks.
  std::map<pid_t, int> known_ranks(const Ranks& ranks) const {
    return spec_.single ? std::map<pid_t, int>() : ranks.running();
  }

  void enforce_limits(Ranks& ranks, bool has_looked) {
    const Limits& limits = spec_.limits;
    if (Clock::now() >= time_limit_) {
      return ranks.give_up("the job reached its --time-limit of " + format_duration(limits.time));
    }
    if (paused_) return;
    if (const auto reason = nodes_.look_if_due()) return ranks.give_up(*reason);

    if (has_looked) act_on_stall(ranks);
  }

  void act_on_stall(Ranks& ranks) {
    if (output_.is_at_prompt() || nodes_.is_joining()) stall_.excuse(Clock::now());
    const auto stalled = stall_.stalled_for(health_.last_progress(), Clock::now());
    const auto action = stall_.judge(stalled);
    if (action == StallPolicy::Action::none) return;
    const std::string finding = "the job has made no progress for " + format_duration(stalled);
    if (action == StallPolicy::Action::warn)
      return warn({.text = finding + health_.stacks(), .is_stall = true});
    ranks.give_up(finding + ", so --stall-timeout ended it" + health_.stacks());
  }

  KeeperSpec spec_;
  Fd launcher_;
  std::vector<WarmRank> warm_ranks_;
  std::vector<Fd> lease_;
  Reaper reaper_;
  // A scheduler may send the last two to every process of a job.
  SignalQueue signals_{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
  RankOutput output_;
  std::optional<PortReservation> port_;
  JobResult result_;
  StallPolicy stall_{spec_.limits, Clock::now()};
  Instant time_limit_ = deadline_after(spec_.limits.time);
  NodeWatch nodes_{spec_.rendezvous, spec_.limits};
  HealthWatch health_{spec_};
  bool told_to_end_ = false;
  Instant leave_at_ = never;
  bool paused_ = false;
};

}  // namespace

int keep_job(std::span<const std::string> arguments) {
  prctl(PR_SET_NAME, std::string(keeper_name).c_str());
  if (arguments.size() < 2) throw UsageError("{} is started only by inspan", keeper_name);
  const auto inherited = [&](std::size_t i) {
    return Fd(static_cast<int>(parse_integer(arguments[i]).value_or(-1)));
  };
  Fd launcher = inherited(0);
  fcntl(launcher.get(), F_SETFD, FD_CLOEXEC);
  auto spec = decode_spec(read_all(inherited(1).get(), gibibyte).value_or(""));
  std::vector<WarmRank> warm_ranks;
  for (const auto& argument : arguments.subspan(2)) warm_ranks.push_back(parse_warm_rank(argument));
  Keeper(std::move(spec), std::move(launcher), std::move(warm_ranks)).run();
  return 0;
}

}  // namespace inspan

#include "jobs/launch/job.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

// The ranks of other nodes count too, since mpirun and srun join their output with ours.
OutputMode output_mode(const JobOptions& options, std::size_t world_size) {
  if (options.capture) return OutputMode::capture;
  if (world_size > 1) return OutputMode::relay;
  // A shell does its job control through standard error, which must be the real terminal.
  const bool is_session = is_interactive_shell(options.command) && isatty(STDIN_FILENO) != 0;
  return is_session ? OutputMode::inherit : OutputMode::attach;
}

}  // namespace

Job::Job(const JobOptions& options, JobClaim claim, Reaper& reaper, Notify warn)
    : reaper_(reaper),
      warn_(std::move(warn)),
      on_trouble_(options.on_trouble),
      devices_(claim.lease().devices()) {
  if (!options.single) {
    rendezvous_ = {
        .ranks = options.ranks.value_or(devices_.size()),
        .cluster = options.cluster,
        .run_id = options.run_id.value_or(options.cluster.nodes > 1 ? "none" : random_id()),
        .max_restarts = options.limits.restarts};
    if (rendezvous_.cluster.port == 0) rendezvous_.cluster.port = port_.emplace().port();
  }
  const auto cores =
      static_cast<std::size_t>(static_cast<double>(options.cores) * claim.lease().fraction());
  Environment environment = job_environment(options.environment, claim.lease().variables(),
                                            std::max<std::size_t>(cores, 1));
  // Not as MASTER_PORT, from which some frameworks conclude that they are a rank already.
  if (options.single) environment["INSPAN_PORT"] = std::to_string(port_.emplace().port());
  Command command = options.command;
  if (options.adjust) options.adjust(command, environment);
  const KeeperSpec spec{.command = std::move(command),
                        .environment = std::move(environment),
                        .single = options.single,
                        .rendezvous = rendezvous_,
                        .limits = options.limits,
                        .output = output_mode(options, rendezvous_.world_size()),
                        .log_folder = options.log_folder,
                        .rotate_logs = options.rotate_logs,
                        .lease_fds = claim.lease().fds(),
                        .shares_lease = options.shares_lease,
                        .on_gpus = !devices_.empty() && !is_core(devices_.front().uuid),
                        .held_fds = options.held_fds,
                        .launcher_group = getpgrp()};

  auto [ours, keepers_end] = make_socket_pair();
  socket_ = std::move(ours);
  const Fd spec_file = memory_file(encode(spec));

  // A fresh image rather than a bare fork: small, whatever the launcher holds, and free of the
  // driver's threads. Its own group keeps it alive through a kill of ours.
  SpawnOptions keeper{
      .program = "/proc/self/exe",
      .arguments = {std::string(keeper_name), std::to_string(keepers_end.get()),
                    std::to_string(spec_file.get())},
      .environment = current_environment(),
      .passed_fds = spec.lease_fds,
      .grouping = shares_terminal(spec.output) ? Grouping::new_group : Grouping::new_session};
  keeper.passed_fds.insert(keeper.passed_fds.end(), {keepers_end.get(), spec_file.get()});
  keeper.passed_fds.insert(keeper.passed_fds.end(), spec.held_fds.begin(), spec.held_fds.end());
  Pipe captured;
  if (spec.output == OutputMode::capture) {
    captured = make_pipe();
    output_pipe_ = std::move(captured.read);
    keeper.streams[1] = captured.write.get();
  }
  const auto warm = options.warm != nullptr ? options.warm->spawn_keeper(keeper) : std::nullopt;
  keeper_ = warm ? *warm : spawn(keeper);
  reaper_.spare(keeper_);
  claim_.emplace(std::move(claim));
}

Job::~Job() {
  if (!socket_) return;
  // It may be stuck writing to a reader that has stopped, so we do its cleaning up ourselves.
  kill(keeper_, SIGKILL);
  wait_for_keeper();
}

void Job::send(const Order& order) const {
  if (!socket_) return;
  ::send(socket_.get(), &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
  // Only a stopped keeper gets SIGCONT. In one that is exiting, the signal can cancel the stop that
  // LeakSanitizer waits for, and the keeper then hangs.
  if (read_process_stat(keeper_).value_or(ProcessStat{.state = 'T'}).state == 'T')
    kill(keeper_, SIGCONT);
}

void Job::send(const GpuUpdate& news) const {
  // News must not pile up for a keeper that is stopped, and leave no room for an order.
  int unread = 0;
  if (!socket_ || ioctl(socket_.get(), TIOCOUTQ, &unread) != 0 || unread > 0) return;
  const std::string bytes = encode(news);
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void Job::watch(PollSet& events) const {
  events.wake_on(socket_.get());
  events.wake_on(output_pipe_.get());
}

std::optional<JobResult> Job::poll() {
  while (socket_) {
    const auto message = receive_message(socket_.get());
    if (!message) wait_for_keeper();
    if (!message || message->empty()) {
      read_output();
      return message ? std::nullopt : result_;
    }
    receive(decode_message(*message));
  }
  return result_;
}

void Job::receive(KeeperMessage message) {
  if (const auto* warning = std::get_if<KeeperWarning>(&message)) {
    if (warning->new_port != 0) rendezvous_.cluster.port = warning->new_port;
    if (warning->is_stall) on_trouble_("stalled", warning->text);
    return warn_(warning->text);
  }
  if (std::holds_alternative<DebuggerInterrupt>(message)) {
    forgiven_ = true;
    return;
  }
  result_ = std::get<JobResult>(std::move(message));
  claim_.reset();
}

void Job::read_output() {
  // While the keeper lives, one piece a turn, so that a flood does not starve other jobs.
  while (output_pipe_) {
    const auto bytes = read_some(output_pipe_.get());
    if (bytes) output_ += *bytes;
    if (!bytes) output_pipe_.close();
    if (!bytes || bytes->empty() || socket_) return;
  }
}

std::string Job::take_output() {
  return std::exchange(output_, "");
}

void Job::wait_for_keeper() {
  const ExitStatus status = wait_for(keeper_);
  reaper_.forget(keeper_);
  socket_.close();
  if (!result_) {
    reaper_.kill_strays();
    result_ = JobResult{
        .error = fmt::format("the job's keeper {}, so the job was ended", status.describe()),
        .keeper_died = true};
  }
  claim_.reset();
}

}  // namespace inspan

#include "machine/os/signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include <fmt/format.h>

#include "base/text.h"

namespace inspan {
namespace {

std::atomic<int> queue_fd = -1;

void enqueue(int number, siginfo_t* info, void* /*context*/) {
  const int saved = errno;
  const Signal signal{.number = number, .from_terminal = info->si_code == SI_KERNEL};
  [[maybe_unused]] const auto written = write(queue_fd, &signal, sizeof signal);
  errno = saved;
}

struct sigaction set_handler(int number, void (*handler)(int)) {
  struct sigaction action{};
  struct sigaction previous{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, &previous);
  return previous;
}

}  // namespace

SignalQueue::SignalQueue(std::initializer_list<int> numbers) : pipe_(make_pipe()) {
  fcntl(pipe_.write.get(), F_SETFL, O_NONBLOCK);
  queue_fd = pipe_.write.get();
  struct sigaction action{};
  action.sa_sigaction = enqueue;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int number : numbers) {
    struct sigaction previous{};
    sigaction(number, nullptr, &previous);
    if (previous.sa_handler == SIG_IGN) continue;
    previous_.emplace_back(number, previous);
    sigaction(number, &action, nullptr);
  }
}

SignalQueue::~SignalQueue() {
  for (const auto& [number, action] : previous_) sigaction(number, &action, nullptr);
  queue_fd = -1;
}

void SignalQueue::swallow_later(int number) {
  std::erase_if(previous_, [&](const auto& entry) { return entry.first == number; });
}

std::optional<Signal> SignalQueue::next() const {
  Signal signal;
  if (read(pipe_.read.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
  return signal;
}

void set_up_signals() {
  // A handler, unlike SIG_IGN, does not survive exec.
  for (const int number : {SIGPIPE, SIGXFSZ}) set_handler(number, [](int) {});
  set_handler(SIGCHLD, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void suspend_self() {
  const auto previous = set_handler(SIGTSTP, SIG_DFL);
  raise(SIGTSTP);
  sigaction(SIGTSTP, &previous, nullptr);
}

std::string signal_name(int number) {
  const auto names = split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ",
      ' ');
  if (number < 1 || std::cmp_greater(number, names.size())) return fmt::format("signal {}", number);
  return fmt::format("SIG{}", names[number - 1]);
}

}  // namespace inspan

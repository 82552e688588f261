#include "train/termination.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <exception>
#include <iostream>
#include <mutex>

namespace inspan {
namespace {

std::atomic<bool> was_terminated = false;
std::mutex watches_mutex;
int watches = 0;

void note_termination(int /*signal*/) {
  was_terminated = true;
}

void replace_handler(void (*from)(int), void (*to)(int)) {
  struct sigaction action{};
  if (sigaction(SIGTERM, nullptr, &action) != 0 || action.sa_handler != from) return;
  action.sa_handler = to;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace

TerminationWatch::TerminationWatch() {
  const std::scoped_lock lock(watches_mutex);
  if (watches++ == 0) replace_handler(SIG_DFL, note_termination);
}

TerminationWatch::~TerminationWatch() {
  const std::scoped_lock lock(watches_mutex);
  if (--watches > 0) return;
  replace_handler(note_termination, SIG_DFL);
  if (was_terminated && std::uncaught_exceptions() == 0) terminate();
}

bool TerminationWatch::has_signal() {
  return was_terminated;
}

void TerminationWatch::terminate() {
  std::cout.flush();
  std::fflush(nullptr);
  std::signal(SIGTERM, SIG_DFL);
  std::raise(SIGTERM);
  // The first process of a container is not ended by a signal that it does not handle.
  _exit(128 + SIGTERM);
}

}  // namespace inspan

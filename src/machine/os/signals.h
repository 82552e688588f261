#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "machine/os/fd.h"

namespace inspan {

struct Signal {
  int number = 0;
  // The terminal sends Ctrl-C to the whole foreground process group, not to us alone.
  bool from_terminal = false;
};

// Turns signals into events of a poll loop; one at a time in a process. It uses handlers, not a
// blocked mask, because the NVIDIA library starts threads whose masks we do not control.
// A signal that was ignored at the start, as under nohup, stays ignored.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> numbers);
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue();

  // Makes a signal do nothing once this queue has gone.
  void swallow_later(int number);

  int fd() const { return pipe_.read.get(); }
  std::optional<Signal> next() const;

 private:
  Pipe pipe_;
  std::vector<std::pair<int, struct sigaction>> previous_;
};

// Lets writes to a closed pipe or past the file size limit fail instead of killing us, and makes
// sure that children can be waited for. Programs that we start get the defaults back.
void set_up_signals();

// Stops this process as Ctrl-Z does, and returns when it is continued.
void suspend_self();

// "SIGKILL".
std::string signal_name(int number);

}  // namespace inspan

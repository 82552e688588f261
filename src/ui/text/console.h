#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "base/messages.h"
#include "base/units.h"

namespace inspan {

struct TerminalSize {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

// Absent unless `fd` is a terminal that can move its cursor.
std::optional<TerminalSize> terminal_size(int fd);

// To standard error as it is, with no label.
void print_message(std::string_view lines);

// To standard output. Throws if it cannot be written, unless the reader has merely gone.
void print_result(std::string_view text);
// Sleeps. False, at once, if the reader of standard output goes, as `head` does.
bool pause_for_reader(Clock::duration time);

// Says that we wait for the NVIDIA driver, if it lives for more than a few seconds.
class DriverNotice {
 public:
  DriverNotice();

 private:
  std::jthread timer_;
};

template <typename Work>
auto waiting_for_driver(Work work) {
  const DriverNotice notice;
  return work();
}

}  // namespace inspan

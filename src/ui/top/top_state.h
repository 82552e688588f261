#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/inspect/overview.h"

namespace inspan {

enum class Page : std::uint8_t { overview, diagnosis, log, processes, devices };

// Shares from 0 to 1, oldest first. A gap is a reading that the driver did not give.
struct DeviceHistory {
  std::deque<std::optional<double>> busy;
  std::deque<std::optional<double>> memory;
};

// What `inspan top` knows, and what its user has chosen to see of it.
struct TopState {
  Overview overview;
  std::map<int, DeviceHistory> histories;
  std::string problem;                          // with the driver, or with the last look
  std::optional<std::vector<std::string>> log;  // of the selected job, once it has been read

  Page page = Page::overview;
  // By launcher, so that it stays on one job while others come and go. Its page outlives a job.
  std::optional<ListedJob> selected;
  bool selected_has_ended = false;
  std::size_t scroll = 0;  // from the top, but in a log from the end
  bool asks_to_stop = false;
  std::string message;

  void update(Overview fresh);
  void record(const Readings& readings);

  enum class Effect : std::uint8_t { none, quit, read_log, stop_job, redraw };
  // `page_rows` is how far a page key moves.
  Effect press(std::string_view key, std::size_t page_rows);

 private:
  void move(std::ptrdiff_t rows);
  Effect open(Page next);
  Effect answer(std::string_view key);
};

}  // namespace inspan

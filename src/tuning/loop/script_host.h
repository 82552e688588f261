#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/os/poll_set.h"
#include "tuning/loop/hosted_search.h"
#include "tuning/loop/search_plan.h"
#include "tuning/search/sampler.h"
#include "tuning/study/trial.h"

namespace inspan {

// Our side of python/inspan/_scripts/hosting.py: lines of JSON with the script that has started
// this search. The script answers each event, and no trial starts while an answer is missing.
class ScriptHost {
 public:
  // Waits for the script to describe its search.
  explicit ScriptHost(Fd socket);

  const HostedSearch& search() const { return search_; }

  // A script keeps results of its own, so two cannot share a study. Blocks while another has it.
  void take_turn_at(const Path& lock_file, const Notify& note);

  struct Opening {
    std::optional<std::size_t> total;
    std::vector<Observation> earlier;  // from the script's own study
    std::optional<std::string> warning;
  };
  // Blocks until the script has caught up with the stored trials.
  Opening open(const Study& study, std::span<const Trial> trials);
  // "started" or "ended".
  void tell(std::string_view event, const Trial& trial);
  // With `is_broken`, the script must not go on as if the search had run its course.
  void close(bool is_broken, int stop_signal, std::size_t failures);

  void watch(PollSet& events) const { events.wake_on(socket_.get()); }
  void poll();
  bool is_behind() const { return unanswered_ > 0; }
  // How many trials the study may have for now.
  std::size_t limit() const { return limit_; }
  // The script was interrupted, or has died.
  bool wants_stop() const { return wants_stop_; }

 private:
  void send(const Json& event);
  std::optional<Json> next_message();
  Json wait_for_message();
  void take(const Json& message);

  Fd socket_;
  Fd lock_;
  std::string pending_;
  HostedSearch search_;
  int unanswered_ = 0;
  std::size_t limit_ = endless;
  bool wants_stop_ = false;
};

}  // namespace inspan

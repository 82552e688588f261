#pragma once

#include <list>
#include <set>
#include <string>
#include <vector>

#include "tuning/loop/progress.h"
#include "tuning/loop/study_writer.h"
#include "tuning/loop/trial_remarks.h"

namespace inspan {

// Tells the user what one worker comes across, and each topic once.
class SearchMessages {
 public:
  // Both outlive it.
  SearchMessages(const SearchOptions& options, SearchObserver& observer)
      : options_(options), observer_(observer) {}

  void note(const std::string& text) const { observer_.note(text); }
  void warn(const std::string& text) const { observer_.warn(text); }
  void say_once(const std::string& topic, const Remark& remark);
  std::set<std::string>& topics() { return topics_; }
  // The warnings to repeat beside the result.
  const std::vector<std::string>& lasting() const { return lasting_; }

  void announce(const StudyWriter& writer);
  void code_changed(const std::vector<std::string>& files, const std::string& version);
  // `trial` is the run's, as it has been stored.
  void trial_ended(const TrialRun& run, const Trial& trial, const StudyWriter& writer);
  // After a commit, with the count of trials that this worker runs.
  void look_at_plan(const StudyWriter& writer, std::size_t running);
  // On every turn of the loop. Returns when it wants another at the latest.
  Instant look_at(std::list<TrialRun>& runs);
  // Why the search has ended before its total, and what it has left undone. Returns the error, if
  // it has failed as a whole.
  std::string conclude(const StudyWriter& writer, std::size_t left_out, bool is_stopping) const;

 private:
  void compare_files(std::list<TrialRun>& runs);

  const SearchOptions& options_;
  SearchObserver& observer_;
  std::set<std::string> topics_;
  std::vector<std::string> lasting_;
  std::string first_failure_;
  std::string last_failure_to_resume_;
  Instant next_look_ = Clock::now() + 500ms;
  int looks_ = 0;
};

}  // namespace inspan

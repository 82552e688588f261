#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/units.h"

namespace inspan {

using DeviceSet = std::set<int>;  // by index

// How one of this worker's trials has ended.
struct TrialFate {
  enum class Kind : std::uint8_t {
    succeeded,  // complete or pruned
    failed,
    disturbed,    // it failed, and its code was edited while it ran
    not_started,  // Inspan could not start it
  };
  Kind kind = Kind::failed;
  std::int64_t id = 0;
  DeviceSet devices;
  Instant started;
  Instant ended;
  std::string cause;
  std::string code_version;
  bool is_rerun = false;
};

// A run of a finished trial's configuration. It passes by succeeding, or by lasting for `enough`.
struct Control {
  std::optional<std::int64_t> failed_trial;  // the id of the one to repeat, or else one that worked
  Clock::duration enough{};
  bool keeps_number = false;  // as its INSPAN_TRIAL, which scripts name their files after
};

// Tells the failures that a configuration has earned from those of a device, the script or the
// machine. It does no I/O and reads no clock.
//
// A burst of failures is followed by a control run of a configuration that has worked. If that
// passes, the last failure is repeated on the same devices, and the burst counts if it fails again.
// If the control fails, the burst is excused and its devices are in doubt: they get only controls,
// ever more slowly. A device whose control fails again after a success elsewhere is set aside.
class FailureTriage {
 public:
  // `noun` is "GPU" or the like.
  FailureTriage(DeviceSet pool, std::size_t devices_per_trial, std::string noun, Instant now);

  // What the search is doing, for the answers that follow.
  struct Situation {
    bool has_good_trial = false;  // the study has a complete one, for a control
    bool has_running = false;     // this worker does
    bool has_room = true;         // for more trials
    Instant now;
  };
  void observe(const Situation& situation) { situation_ = situation; }
  void trial_ended(const TrialFate& fate);
  // Also for a lease that could not be taken.
  void could_not_start(const std::string& cause);
  void code_changed(const std::string& version);

  // The devices to take no lease on for now.
  DeviceSet avoided() const;
  // Whether new trials have to wait, on all devices.
  bool holds_back() const;
  // Whether a control needs a lease, even if no trial does.
  bool wants_lease() const;
  // Which of these leases gets a control, if any. Call `start_control` with it.
  std::optional<std::size_t> lease_for_control(const std::vector<DeviceSet>& offers) const;
  // Whether a trial may have these devices.
  bool trusts(const DeviceSet& devices) const;

  Control start_control(DeviceSet devices);
  // `failure` is empty if it passed. The answer is one to run next, on the same lease.
  std::optional<Control> control_ended(const std::string& failure);

  // Whether the search must not end yet, as some failures may still be excused.
  bool is_undecided() const { return !verdict_ && (running_ || is_broken() || !burst().empty()); }
  Instant next_change() const;
  // Why the search has to stop, if it has.
  const std::optional<std::string>& verdict() const { return verdict_; }
  // At the end of the search.
  void conclude();

  struct News {
    std::vector<std::int64_t> excused;  // ids of trials to leave out and run again
    std::vector<std::string> warnings;
    std::vector<std::string> notes;
  };
  News take_news();

 private:
  struct Suspect {
    TrialFate fate;
    bool is_local = false;  // a trial that started later has succeeded elsewhere
  };
  struct Doubt {
    Instant since;
    Instant next_control;
    std::string cause;
    bool is_local = false;  // the same
    bool is_set_aside = false;
  };
  struct RunningControl {
    DeviceSet devices;
    Instant started;
    std::vector<TrialFate> burst;
    bool repeats_failure = false;
  };

  std::vector<TrialFate> burst() const;
  bool is_burst(const std::vector<TrialFate>& failures) const;
  bool is_broken() const { return broken_since_ != never; }
  bool is_out_of_patience(Instant since) const;
  Instant time_for_control(const Doubt& doubt) const;
  bool fails_alike(const RunningControl& control, const std::string& cause) const;
  std::string name_of(const DeviceSet& devices) const;
  Clock::duration time_to_pass(const std::vector<TrialFate>& failures) const;

  void note_success(const DeviceSet& devices, Instant started);
  void control_failed(const RunningControl& control, const std::string& cause);
  void set_aside(const DeviceSet& devices, const std::string& cause);
  void excuse(const std::vector<TrialFate>& failures);
  void dismiss(const std::vector<TrialFate>& failures);
  Clock::duration next_pause();

  DeviceSet pool_;
  std::size_t devices_per_trial_;
  std::string noun_;
  Instant started_;
  Situation situation_;

  std::vector<Suspect> suspects_;  // failures on devices that have had no success since
  std::map<int, Doubt> doubts_;
  std::set<std::string> earned_causes_;  // those that controls have shown to be configurations' own
  std::map<std::string, std::size_t> scattered_causes_;  // how often a success has followed each
  std::set<std::string> good_versions_;
  DeviceSet proven_;   // those that have had a success
  DeviceSet failing_;  // those whose last run has failed
  Clock::duration slowest_success_{};
  std::optional<RunningControl> running_;
  Clock::duration slowest_excused_{};

  Instant broken_since_ = never;
  Instant unstartable_since_ = never;
  Instant paused_until_;
  Clock::duration pause_{};
  std::optional<std::string> verdict_;
  std::set<std::string> said_;
  News news_;
};

// What failures of one cause have in common: their text without its numbers.
std::string cause_of(std::string_view failure);

}  // namespace inspan

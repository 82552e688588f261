#include "tuning/loop/failure_triage.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "base/text.h"

namespace inspan {
namespace {

constexpr std::size_t shortest_burst = 3;
// For a cause that has been a configuration's own before, so that a large bad region costs few
// controls.
constexpr std::size_t shortest_familiar_burst = 10;
constexpr auto first_rest = 1s;
constexpr auto time_set_aside = 10min;

bool overlap(const DeviceSet& a, const DeviceSet& b) {
  return std::ranges::any_of(a, [&](int device) { return b.contains(device); });
}

bool is_on_one_lease(const std::vector<TrialFate>& failures) {
  return std::ranges::all_of(failures, [&](const TrialFate& fate) {
    return overlap(fate.devices, failures.back().devices);
  });
}

// The start of the script's own message. A missing disk names another file in each trial.
std::string kind_of(std::string_view failure) {
  for (const std::string_view lead : {" failed: ", "its last line was: "}) {
    if (contains(failure, lead)) failure.remove_prefix(failure.find(lead) + lead.size());
  }
  return cause_of(failure.substr(0, failure.find(' ', failure.find(' ') + 1)));
}

bool has_diverged(const TrialFate& fate) {
  return fate.cause.ends_with(" is nan");
}

}  // namespace

std::string cause_of(std::string_view failure) {
  std::string cause(failure);
  std::erase_if(cause, [](char c) { return is_digit(c) || c == '.'; });
  return cause;
}

FailureTriage::FailureTriage(DeviceSet pool, std::size_t devices_per_trial, std::string noun,
                             Instant now)
    : pool_(std::move(pool)),
      devices_per_trial_(devices_per_trial),
      noun_(std::move(noun)),
      started_(now),
      situation_{.now = now} {}

std::string FailureTriage::name_of(const DeviceSet& devices) const {
  return fmt::format("{}{} {}", noun_, devices.size() == 1 ? "" : "s", fmt::join(devices, ","));
}

void FailureTriage::trial_ended(const TrialFate& fate) {
  using enum TrialFate::Kind;
  if (fate.kind == not_started) {
    news_.excused.push_back(fate.id);
    return could_not_start(fate.cause);
  }
  unstartable_since_ = never;
  if (fate.kind == succeeded) {
    good_versions_.insert(fate.code_version);
    slowest_success_ = std::max(slowest_success_, fate.ended - fate.started);
    proven_.insert(fate.devices.begin(), fate.devices.end());
    const auto is_past = [&](const Suspect& suspect) {
      return overlap(suspect.fate.devices, fate.devices) && suspect.fate.ended <= fate.started;
    };
    for (const Suspect& suspect : suspects_) {
      const std::string cause = cause_of(suspect.fate.cause);
      // It comes and goes between successes, as when training is unstable.
      if (is_past(suspect) && ++scattered_causes_[cause] >= shortest_burst)
        earned_causes_.insert(cause);
    }
    std::erase_if(suspects_, is_past);
    note_success(fate.devices, fate.started);
  } else if (fate.kind == disturbed && !fate.is_rerun) {
    news_.excused.push_back(fate.id);
  } else {
    suspects_.push_back({fate});
    failing_.insert(fate.devices.begin(), fate.devices.end());
  }
}

// A success shows only how things stood when it started: a running script has read its code.
void FailureTriage::note_success(const DeviceSet& devices, Instant started) {
  for (Suspect& suspect : suspects_) suspect.is_local |= suspect.fate.ended <= started;
  DeviceSet back;
  for (const int device : devices) {
    failing_.erase(device);
    const auto doubt = doubts_.find(device);
    if (doubt == doubts_.end() || doubt->second.since > started) continue;
    if (doubt->second.is_set_aside) back.insert(device);
    doubts_.erase(doubt);
  }
  if (!back.empty()) news_.notes.push_back(fmt::format("trials work on {} again", name_of(back)));
  for (auto& [device, doubt] : doubts_) {
    if (doubt.since <= started && !std::exchange(doubt.is_local, true))
      doubt.next_control = started;
  }
  if (is_broken() && started < broken_since_) return;
  if (is_broken()) news_.notes.emplace_back("trials work again, and the search goes on");
  broken_since_ = never;
  pause_ = {};
}

void FailureTriage::code_changed(const std::string& version) {
  std::vector<TrialFate> repaired;
  for (const auto& [fate, is_local] : suspects_) {
    if (fate.code_version != version && !good_versions_.contains(fate.code_version))
      repaired.push_back(fate);
  }
  if (situation_.has_good_trial) excuse(repaired);
  // It may be the repair that we wait for.
  paused_until_ = {};
  for (auto& [device, doubt] : doubts_) {
    if (!doubt.is_set_aside) doubt.next_control = {};
  }
}

Clock::duration FailureTriage::next_pause() {
  return pause_ = std::clamp<Clock::duration>(2 * pause_, first_rest, 1min);
}

// A search waits for as long as it had been running: whoever has just started one is still there.
bool FailureTriage::is_out_of_patience(Instant since) const {
  const auto patience = std::clamp<Clock::duration>(since - started_, 30s, 1h);
  return !situation_.has_running && (good_versions_.empty() || situation_.now >= since + patience);
}

void FailureTriage::could_not_start(const std::string& cause) {
  if (said_.insert(cause_of(cause)).second) {
    news_.warnings.push_back(fmt::format(
        "a trial could not be started: {}\nit does not count, and is started again", cause));
  }
  // Trials that were started together fail together.
  if (situation_.now < paused_until_) return;
  paused_until_ = situation_.now + (next_pause() / 4);
  unstartable_since_ = std::min(unstartable_since_, situation_.now);
  if (pause_ > 2 * first_rest && is_out_of_patience(unstartable_since_))
    verdict_ = "no trial can be started: " + cause;
}

bool FailureTriage::is_burst(const std::vector<TrialFate>& failures) const {
  const auto is_telling = [&](const TrialFate& fate) {
    // The first failure of code that has never worked here, at a time when others have.
    const bool is_untried = !good_versions_.contains(fate.code_version) && !good_versions_.empty();
    // No later trial will show whether it is the device.
    const bool is_last_word =
        !situation_.has_room && !situation_.has_running &&
        (!overlap(fate.devices, proven_) || 4 * (fate.ended - fate.started) < slowest_success_);
    const bool is_second_sign =
        std::ranges::any_of(doubts_, [](const auto& entry) { return !entry.second.is_local; });
    return !earned_causes_.contains(cause_of(fate.cause)) && !has_diverged(fate) &&
           (failures.size() >= shortest_burst || is_untried || is_last_word || is_second_sign);
  };
  const bool can_wait = situation_.has_room || std::ranges::all_of(failures, has_diverged);
  return failures.size() >= (can_wait ? shortest_familiar_burst : shortest_burst) ||
         std::ranges::any_of(failures, is_telling);
}

std::vector<TrialFate> FailureTriage::burst() const {
  if (!situation_.has_good_trial) return {};
  const auto those = [&](const auto& belongs) {
    std::vector<TrialFate> failures;
    for (const Suspect& suspect : suspects_) {
      if (belongs(suspect)) failures.push_back(suspect.fate);
    }
    return failures;
  };
  for (const Suspect& one : suspects_) {
    auto failures = those([&](const Suspect& other) {
      return overlap(one.fate.devices, other.fate.devices) || (!one.is_local && !other.is_local);
    });
    if (is_burst(failures)) return failures;
  }
  return {};
}

// While all seems broken, the devices that have had no control come first, if they can be had.
Instant FailureTriage::time_for_control(const Doubt& doubt) const {
  const bool yields = is_broken() && doubts_.size() + devices_per_trial_ <= pool_.size();
  return std::max(doubt.next_control, paused_until_) + (yields ? first_rest : 0s);
}

DeviceSet FailureTriage::avoided() const {
  DeviceSet devices;
  for (const auto& [device, doubt] : doubts_) {
    if (running_ || situation_.now < time_for_control(doubt)) devices.insert(device);
  }
  if (situation_.has_good_trial && !running_) return devices;
  // Those with a burst rest until a control has had its say. Before there can be one, they rest
  // while other devices show whether the script works.
  std::map<int, std::size_t> streaks;
  DeviceSet resting;
  const bool is_fresh =
      situation_.has_running || running_ ||
      (!suspects_.empty() && situation_.now < suspects_.back().fate.ended + first_rest);
  // With one trial at a time, the first few should each see another device.
  const std::size_t streak = situation_.has_running || running_ ? shortest_burst : 1;
  for (const auto& [fate, is_local] : suspects_) {
    for (const int device : fate.devices) {
      if (++streaks[device] >= streak && is_fresh) resting.insert(device);
    }
  }
  if (resting.size() + devices_per_trial_ <= pool_.size() || running_) devices.merge(resting);
  return devices;
}

bool FailureTriage::holds_back() const {
  if (verdict_ || is_broken() || (unstartable_since_ != never && situation_.now < paused_until_))
    return true;
  return !is_on_one_lease(burst());
}

bool FailureTriage::wants_lease() const {
  return is_undecided() && !running_ && situation_.now >= paused_until_;
}

bool FailureTriage::trusts(const DeviceSet& devices) const {
  const auto failures = burst();
  return std::ranges::none_of(devices, [&](int device) { return doubts_.contains(device); }) &&
         (failures.empty() || !overlap(devices, failures.back().devices));
}

std::optional<std::size_t> FailureTriage::lease_for_control(
    const std::vector<DeviceSet>& offers) const {
  if (running_ || verdict_ || offers.empty()) return std::nullopt;
  const auto doubted =
      std::ranges::find_if_not(offers, [&](const auto& offer) { return trusts(offer); });
  if (doubted != offers.end()) return doubted - offers.begin();
  return wants_lease() ? std::optional<std::size_t>(0) : std::nullopt;
}

// Well past the point at which the others failed.
Clock::duration FailureTriage::time_to_pass(const std::vector<TrialFate>& failures) const {
  Clock::duration slowest = doubts_.empty() ? Clock::duration() : slowest_excused_;
  for (const TrialFate& fate : failures) slowest = std::max(slowest, fate.ended - fate.started);
  return (2 * slowest) + 5s;
}

Control FailureTriage::start_control(DeviceSet devices) {
  const auto& control = running_.emplace(std::move(devices), situation_.now, burst());
  return {.enough = time_to_pass(control.burst)};
}

std::optional<Control> FailureTriage::control_ended(const std::string& failure) {
  if (!running_) return std::nullopt;
  RunningControl control = std::move(*running_);
  running_.reset();
  if (control.repeats_failure && !failure.empty()) {
    earned_causes_.insert(cause_of(control.burst.back().cause));
    dismiss(control.burst);
  } else if (control.repeats_failure) {
    const TrialFate& last = control.burst.back();
    // A second failure counts, or trials that fail only as trials would be rerun for ever.
    std::vector<TrialFate> first_failures = control.burst;
    std::erase_if(first_failures, [](const TrialFate& fate) { return fate.is_rerun; });
    if (is_on_one_lease(control.burst) && !overlap(last.devices, control.devices)) {
      first_failures = control.burst;
      for (const int device : last.devices)
        doubts_[device] = {.since = last.ended, .cause = last.cause, .is_local = true};
    } else if (!first_failures.empty()) {
      news_.warnings.push_back(
          fmt::format("{} failed for a cause that has passed, and will be run again: {}",
                      count_of(first_failures.size(), "trial"), last.cause));
    }
    excuse(first_failures);
    dismiss(control.burst);
  } else if (!failure.empty() && fails_alike(control, failure)) {
    control_failed(control, failure);
  } else if (!failure.empty()) {
    // It shows nothing: many scripts refuse to run one configuration twice.
    for (const TrialFate& fate : control.burst) earned_causes_.insert(cause_of(fate.cause));
    dismiss(control.burst);
    for (const int device : control.devices) doubts_.erase(device);
    broken_since_ = never;
  } else {
    note_success(control.devices, control.started);
    if (control.burst.empty()) return std::nullopt;
    control.repeats_failure = true;
    const Control repeat{.failed_trial = control.burst.back().id,
                         .enough = time_to_pass(control.burst)};
    running_ = std::move(control);
    return repeat;
  }
  return std::nullopt;
}

bool FailureTriage::fails_alike(const RunningControl& control, const std::string& cause) const {
  const auto is_alike = [&](const std::string& other) { return kind_of(other) == kind_of(cause); };
  return std::ranges::any_of(control.burst, is_alike, &TrialFate::cause) ||
         std::ranges::any_of(doubts_,
                             [&](const auto& each) { return is_alike(each.second.cause); });
}

void FailureTriage::control_failed(const RunningControl& control, const std::string& cause) {
  const Instant now = situation_.now;
  const auto has_doubt = [&](bool is_here, bool is_local) {
    return std::ranges::any_of(doubts_, [&](const auto& entry) {
      return control.devices.contains(entry.first) == is_here && entry.second.is_local == is_local;
    });
  };
  const bool is_device = has_doubt(true, true) && !is_broken();
  std::vector<TrialFate> failures;
  for (const auto& [fate, is_local] : suspects_) {
    if (overlap(fate.devices, control.devices) || (!is_local && !is_device))
      failures.push_back(fate);
  }
  excuse(failures);
  if (is_device) return set_aside(control.devices, cause);

  const auto pause = next_pause();
  paused_until_ = now + (pause / 4);
  failing_.insert(control.devices.begin(), control.devices.end());
  const bool is_news = !has_doubt(true, false);
  // Devices that have not failed may never be free to show it.
  const bool is_everywhere =
      failing_.size() + devices_per_trial_ > pool_.size() || (!is_news && pause > 4 * first_rest);
  for (const int device : control.devices) {
    Doubt& doubt = doubts_[device];
    doubt = {.since = now,
             .next_control = now + pause,
             .cause = cause,
             .is_set_aside = doubt.is_set_aside};
  }
  if (!is_everywhere && !is_broken()) {
    if (!said_.insert("control " + kind_of(cause)).second) return;
    return news_.warnings.push_back(fmt::format(
        "a configuration that has worked now fails on {0}: {1}\n"
        "the failures there do not count; other devices will show whether the fault is in {0}",
        name_of(control.devices), cause));
  }
  const std::string finding =
      "a configuration that has worked now fails too, so the fault is in the script or its "
      "surroundings: " +
      cause;
  const bool was_broken = is_broken();
  broken_since_ = std::min(broken_since_, now);
  const bool has_tried_all = doubts_.size() + devices_per_trial_ > pool_.size() || !is_news;
  if (is_out_of_patience(broken_since_) && has_tried_all) {
    verdict_ = finding;
  } else if (!was_broken) {
    news_.warnings.push_back(finding +
                             "\nthe search waits for a repair, and will run those trials again");
  }
}

void FailureTriage::set_aside(const DeviceSet& devices, const std::string& cause) {
  bool is_news = false;
  for (const int device : devices) {
    Doubt& doubt = doubts_[device];
    is_news = is_news || !doubt.is_set_aside;
    doubt = {.since = situation_.now,
             .next_control = situation_.now + time_set_aside,
             .cause = cause,
             .is_local = true,
             .is_set_aside = true};
  }
  if (!is_news) return;
  news_.warnings.push_back(
      fmt::format("{} {} set aside, since trials that succeed elsewhere fail there: {}\n"
                  "those trials do not count, and are run again",
                  name_of(devices), devices.size() == 1 ? "is" : "are", cause));
}

void FailureTriage::excuse(const std::vector<TrialFate>& failures) {
  for (const TrialFate& fate : failures) {
    news_.excused.push_back(fate.id);
    slowest_excused_ = std::max(slowest_excused_, fate.ended - fate.started);
  }
  dismiss(failures);
}

void FailureTriage::dismiss(const std::vector<TrialFate>& failures) {
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    return std::ranges::count(failures, suspect.fate.id, &TrialFate::id) > 0;
  });
}

Instant FailureTriage::next_change() const {
  Instant next = never;
  const auto consider = [&](Instant time) {
    if (time > situation_.now) next = std::min(next, time);
  };
  consider(paused_until_);
  for (const auto& [device, doubt] : doubts_) consider(time_for_control(doubt));
  for (const Suspect& suspect : suspects_) consider(suspect.fate.ended + first_rest);
  return next;
}

void FailureTriage::conclude() {
  if (is_broken() || verdict_) return;
  for (const auto& [device, doubt] : doubts_) {
    if (doubt.is_local && !doubt.is_set_aside) {
      news_.warnings.push_back(
          fmt::format("trials that succeeded elsewhere had failed on {}, which was set aside: {}",
                      name_of({device}), doubt.cause));
    }
  }
}

FailureTriage::News FailureTriage::take_news() {
  return std::exchange(news_, {});
}

}  // namespace inspan

#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tuning/loop/side_metrics.h"
#include "tuning/loop/trial_chooser.h"
#include "tuning/loop/trial_curve.h"
#include "tuning/metrics/trial_metrics.h"
#include "tuning/study/trial_store.h"

namespace inspan {

// By the id of the source.
using StepPatterns = std::map<std::string_view, StepPattern>;

// All that a running trial has said and been told, by its output and through the Python package,
// and the result that follows from it. Nothing here does I/O. A fault in what a trial says is
// thrown as an Error, which is meant for that trial.
class TrialRecorder {
 public:
  // The first three outlive it.
  TrialRecorder(const SearchOptions& options, const TrialChooser& chooser, StepPatterns& patterns,
                AssignedTrial trial);
  TrialRecorder(const TrialRecorder&) = delete;
  TrialRecorder& operator=(const TrialRecorder&) = delete;

  // Rank 0's output, in any pieces.
  void read_output(std::string_view bytes, bool is_end);
  void log(std::string_view logger, const LoggedValues& values);
  // `inspan.report`.
  void report(const Json& metrics);
  // An objective's `trial.report`.
  void report_intermediate(CurvePoint point);
  // A number, one for each objective, a dict of metrics or null.
  void set_returned(const Json& returned);
  // The same, but it counts only if the metric comes from nowhere else. `origin` is for a message.
  void set_fallback(const Json& value, const std::string& origin);
  void set_attribute(const std::string& name, const Json& value);
  void set_system_attribute(const std::string& name, const Json& value);
  // A parameter that the script has chosen itself.
  void choose(Setting setting);
  void add_warning(const std::string& text) { warnings_.insert(text); }
  void end_search() { ends_search_ = true; }
  // The same for every rank, whichever asks first.
  const Setting& suggest(const Parameter& asked);
  // An objective that asks is left to end by itself.
  bool should_prune();
  void set_pruned() { raised_pruned_ = true; }
  // It has saved one that it would go on from.
  void note_checkpoint() { has_checkpoint_ = true; }
  // Whoever runs it keeps its place and times up to date.
  Stint& stint() { return stint_; }

  const AssignedTrial& trial() const { return trial_; }
  const Settings& settings() const { return settings_; }
  const TrialChooser& chooser() const { return chooser_; }
  const Json& system_attributes() const { return system_attributes_; }
  const std::set<std::string>& warnings() const { return warnings_; }
  // No trial is to start after it.
  bool ends_search() const { return ends_search_; }
  // Where its result is from, if that is the fallback.
  std::optional<std::string> fallback_in_use() const;
  const TrialCurve& curve() const { return curve_; }
  MetricValues metrics() const { return curve_.last() ? curve_.last()->beside : MetricValues(); }
  const TrialMetrics& sources() const { return sources_; }
  // The names of fixed values that an objective has not asked for.
  std::vector<std::string> unused_fixed_names() const;

  bool has_given_a_value() const {
    return curve_.last() && !std::isnan(curve_.last()->point.value) &&
           !sources_.source().is_in_doubt();
  }
  bool has_asked_about_pruning() const { return asks_; }
  bool must_be_stopped() const { return must_stop_; }
  bool is_pruned() const { return must_stop_ || raised_pruned_; }
  // Unless it asks about pruning, it has to be stopped for that, between two checkpoints.
  bool is_to_pause() const { return curve_.is_paused() && !asks_; }
  // As far as what it has said goes. With `is_paused`, it was stopped for that.
  TrialEnd end(bool is_paused = false) const;
  // Empty if the search has no use for it.
  TrialProgress progress() const;

  bool has_unstored() const { return settings_unstored_ || !curve_.unstored().empty(); }
  bool has_unstored_settings() const { return settings_unstored_; }
  void stored();

 private:
  void read_line(std::string_view line, bool is_end);
  void set_attributes(const Json& values);
  void take_readings();
  Decision judge(const Trace& trace);
  std::string why_no_result() const;

  const SearchOptions& options_;
  const TrialChooser& chooser_;
  StepPatterns& patterns_;
  AssignedTrial trial_;
  Settings settings_;
  bool settings_unstored_ = false;
  TrialMetrics sources_;
  TrialCurve curve_;
  SideMetrics sides_;
  std::vector<std::vector<float>> side_rows_;  // one for each mark of the trace
  Stint stint_;
  bool has_checkpoint_ = false;
  bool has_returned_ = false;
  std::optional<double> returned_;
  std::optional<std::pair<double, std::string>> fallback_;
  Json attributes_ = Json::object();
  Json system_attributes_ = Json::object();
  std::set<std::string> warnings_;
  bool started_blind_ = trial_.configuration.proposal.empty();
  bool ends_search_ = false;
  bool asks_ = false;
  bool must_stop_ = false;
  bool raised_pruned_ = false;
};

}  // namespace inspan

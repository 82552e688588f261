#include "tuning/loop/trial_recorder.h"

#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"

namespace inspan {
namespace {

constexpr std::size_t most_noted_names = 1000;

void check_name(const std::string& name, std::size_t count_so_far) {
  if (name.size() > longest_name || contains(name, {"\0", 1})) {
    throw Error("a name may have {} bytes and no NUL (got \"{}\")", longest_name,
                shorten(printable(name), 60));
  }
  if (count_so_far >= most_noted_names)
    throw Error("\"{}\" is past the limit of {} names in a trial", name, most_noted_names);
}

}  // namespace

TrialRecorder::TrialRecorder(const SearchOptions& options, const TrialChooser& chooser,
                             StepPatterns& patterns, AssignedTrial trial)
    : options_(options),
      chooser_(chooser),
      patterns_(patterns),
      trial_(std::move(trial)),
      settings_(trial_.configuration.given),
      sources_(options.metric, trial_.metric_source),
      curve_(options.definition, [this](const Trace& trace) { return judge(trace); }),
      sides_(options.definition, trial_.past.metrics),
      stint_{.started = trial_.started} {
  const TrialPast& past = trial_.past;
  if (past.curve.empty()) return;
  sources_.keep_to(past.progress.source);
  curve_.resume(past.curve, past.progress, past.metrics);
  side_rows_ = past.progress.sides;
}

Decision TrialRecorder::judge(const Trace& trace) {
  // Its steps would be others than those of the curves that it is compared with.
  if (sources_.is_on_other_source() || !trace.is_at_mark()) return Decision::proceed;
  const double value = curve_.last().value_or(MetricReading()).point.value;
  if (!sides_.is_empty()) {
    side_rows_.resize(std::min(side_rows_.size(), trace.marks().size() - 1));
    side_rows_.resize(trace.marks().size(), sides_.row(value));
  }
  const bool is_decided = curve_.is_paused() || curve_.is_pruned();
  if (options_.scheduler.kind == Scheduler::Kind::none || trial_.is_control || is_decided)
    return Decision::proceed;
  const Trial so_far{.values = {value}, .progress = progress()};
  Outcome outcome = outcome_of(so_far, options_.definition.objectives, trace);
  return chooser_.pacer().decide(trial_.id, settings_, std::move(outcome), has_checkpoint_);
}

TrialProgress TrialRecorder::progress() const {
  const Scheduler& scheduler = options_.scheduler;
  TrialProgress progress = trial_.past.progress;
  const bool compares_sides = scheduler.kind != Scheduler::Kind::none && !sides_.is_empty();
  if (!scheduler.plans() && !compares_sides && options_.per_device == 1 &&
      options_.request.demand.share == 0 && progress.stints.empty())
    return progress;
  Stint& own = progress.stints.emplace_back(stint_);
  own.reports = curve_.own_reports();
  // One that was interrupted may have had no checkpoint yet.
  own.started_over = trial_.past.was_paused && curve_.has_started_over();
  progress.is_resumable = scheduler.can_resume || has_checkpoint_;
  progress.source = sources_.source().id();
  progress.sides = side_rows_;
  curve_.describe(progress);
  return progress;
}

void TrialRecorder::read_output(std::string_view bytes, bool is_end) {
  // A line at a time, so that the verdict does not depend on how the output was cut up.
  for (std::size_t end = 0; (end = bytes.find_first_of("\n\r\b")) != std::string_view::npos;
       bytes.remove_prefix(end + 1)) {
    read_line(bytes.substr(0, end + 1), false);
  }
  read_line(bytes, is_end);
}

void TrialRecorder::read_line(std::string_view line, bool is_end) {
  PrintedMetrics& printed = sources_.printed();
  if (must_stop_ || options_.metric.is_returned) return;
  sides_.read_line(line, is_end);
  // A logger may have the training loss, while the held-out one is only printed.
  const bool may_have_twin = sources_.source().looks_like_training();
  if (!sources_.heeds(printed) && !may_have_twin && !options_.metric.lists_all) return;
  printed.feed(line);
  if (is_end) printed.finish();
  take_readings();
  if (&sources_.source() == &printed) must_stop_ = curve_.is_pruned();
}

void TrialRecorder::log(std::string_view logger, const LoggedValues& values) {
  if (must_stop_ || options_.metric.is_returned) return;
  sides_.log(logger, values);
  if (!options_.metric.reads_loggers()) return;
  LoggedMetrics& logged = sources_.logged(logger);
  logged.add(values);
  take_readings();
  if (&sources_.source() == &logged) must_stop_ = curve_.is_pruned();
}

void TrialRecorder::report(const Json& metrics) {
  if (must_stop_) return;
  const auto sorted = sources_.reported().sort(metrics);
  sides_.report(metrics);
  set_attributes(sorted.others);
  if (!sorted.metric) return;
  sources_.reported().add(*sorted.metric, metrics, sorted.others);
  take_readings();
  must_stop_ = curve_.is_pruned() && !asks_;
}

void TrialRecorder::report_intermediate(CurvePoint point) {
  // It has had its chance to ask, and has shown that it never does.
  must_stop_ = curve_.is_pruned() && !asks_;
  if (must_stop_) return;
  sources_.reported().add(point);
  take_readings();
}

void TrialRecorder::take_readings() {
  auto news = sources_.take_news();
  if (news.starts_anew) curve_.restart();
  const MetricSource& source = sources_.source();
  for (auto& reading : news.readings) {
    StepPattern once = StepPattern::once;
    curve_.add(std::move(reading), source.may_repeat_steps() ? patterns_[source.id()] : once);
  }
}

void TrialRecorder::set_returned(const Json& returned) {
  has_returned_ = true;
  if (returned.is_array() && !returned.empty()) {
    const std::size_t objectives = options_.definition.objectives.size();
    if (returned.size() != objectives) {
      throw Error("the function returned {}, but the search has {}",
                  count_of(returned.size(), "value"), count_of(objectives, "objective"));
    }
    std::vector<double> values;
    for (const Json& value : returned) values.push_back(number_from_json(value).value_or(NAN));
    returned_ = values.front();
    sides_.set_returned(std::move(values));
    return;
  }
  const auto sorted = returned.is_object() ? sources_.reported().sort(returned)
                                           : ReportedMetrics::Sorted{number_from_json(returned)};
  if (returned.is_object()) sides_.report(returned);
  set_attributes(sorted.others);
  returned_ = sorted.metric;
}

void TrialRecorder::set_fallback(const Json& value, const std::string& origin) {
  const auto number = value.is_object() ? ReportedMetrics(options_.metric).sort(value).metric
                                        : number_from_json(value);
  if (number) fallback_ = {*number, origin};
}

std::optional<std::string> TrialRecorder::fallback_in_use() const {
  if (!fallback_ || returned_ || curve_.last() || options_.metric.regex) return std::nullopt;
  return fallback_->second;
}

void TrialRecorder::set_system_attribute(const std::string& name, const Json& value) {
  if (!system_attributes_.contains(name)) check_name(name, system_attributes_.size());
  if (name != "fixed_params" && !name.starts_with("inspan:")) system_attributes_[name] = value;
}

void TrialRecorder::choose(Setting setting) {
  if (find_setting(settings_, setting.parameter->name) != nullptr) return;
  check_name(setting.parameter->name, settings_.size());
  settings_.push_back(std::move(setting));
  settings_unstored_ = true;
}

void TrialRecorder::set_attributes(const Json& values) {
  for (const auto& [name, value] : values.items()) set_attribute(name, value);
}

void TrialRecorder::set_attribute(const std::string& name, const Json& value) {
  if (!attributes_.contains(name)) check_name(name, attributes_.size());
  attributes_[name] = value;
}

const Setting& TrialRecorder::suggest(const Parameter& asked) {
  if (const Setting* known = find_setting(settings_, asked.name)) {
    const Parameter& before = *known->parameter;
    // As in Optuna, other bounds get the first answer.
    if (before.kind == asked.kind && (asked.choices.empty() || is_same_distribution(before, asked)))
      return *known;
    throw Error("\"{}\" was {} in this trial, and is now {}", asked.name, before.describe(),
                asked.describe());
  }
  check_name(asked.name, settings_.size());
  Configuration& configuration = trial_.configuration;
  const auto fitting = [&](const Json& values) {
    return values.contains(asked.name) ? from_external(asked, values[asked.name]) : std::nullopt;
  };
  if (configuration.fixed.contains(asked.name) && !fitting(configuration.fixed)) {
    throw Error("this trial was to try {}={}, which is outside {}", asked.name,
                dump_json(configuration.fixed[asked.name]), asked.describe());
  }
  // Even if it will not be used, so that a rerun draws what the first run did.
  if (!fitting(configuration.proposal)) {
    const Json more = chooser_.propose(trial_, asked);
    for (const auto& [name, value] : more.items()) {
      if (name == asked.name || !configuration.proposal.contains(name))
        configuration.proposal[name] = value;
    }
  }
  auto value = fitting(to_external(configuration.asked_before));
  if (!value) value = fitting(configuration.fixed);
  if (!value) {
    value = fitting(configuration.proposal).value_or(asked.low);
    if (started_blind_) value = chooser_.spread(trial_, settings_, asked, *value);
  }
  settings_unstored_ = true;
  return settings_.emplace_back(std::make_shared<Parameter>(asked), *value);
}

bool TrialRecorder::should_prune() {
  asks_ = true;
  return curve_.is_pruned() || curve_.is_paused();
}

std::vector<std::string> TrialRecorder::unused_fixed_names() const {
  std::vector<std::string> names;
  for (const auto& entry : trial_.configuration.fixed.items()) {
    if (find_setting(settings_, entry.key()) == nullptr) names.push_back(entry.key());
  }
  return names;
}

void TrialRecorder::stored() {
  settings_unstored_ = false;
  curve_.stored();
}

std::string TrialRecorder::why_no_result() const {
  const std::string& name = options_.metric.name;
  if (options_.metric.is_returned)
    return has_returned_ ? "the objective returned None" : "the objective exited without returning";
  if (const auto problem = sources_.reported().problem()) return *problem;
  if (has_returned_) return fmt::format("the function returned None, and never reported {}", name);
  return sources_.why_nothing_was_read();
}

TrialEnd TrialRecorder::end(bool is_paused) const {
  const auto reading = curve_.result();
  TrialEnd end{.attributes = attributes_,
               .system_attributes = system_attributes_,
               .is_pause = is_paused || (raised_pruned_ && curve_.is_paused())};
  double value = reading ? reading->point.value : NAN;
  if (fallback_ && fallback_in_use()) value = fallback_->first;
  const Direction direction = options_.definition.objective().direction;
  const bool curve_is_better =
      options_.definition.keeps_best && !std::isnan(value) &&
      !(as_loss(returned_.value_or(NAN), direction) <= as_loss(value, direction));
  const bool uses_curve = is_pruned() || is_paused || !returned_ || curve_is_better;
  if (!uses_curve) value = returned_.value_or(NAN);
  for (const auto& [name, beside] : reading ? reading->beside : MetricValues()) {
    if (uses_curve || !end.attributes.contains(name)) end.attributes[name] = number_to_json(beside);
  }

  const bool is_in_doubt = !returned_ && sources_.source().is_in_doubt();
  if (is_pruned() || is_paused) {
    end.state = TrialState::pruned;
  } else if (options_.metric.is_returned && !returned_) {
    end.failure = why_no_result();
  } else if (is_in_doubt) {
    end.failure = sources_.source().problem().value_or("");
  } else if (std::isnan(value)) {
    end.failure =
        reading || returned_ || fallback_ ? options_.metric.name + " is nan" : why_no_result();
  } else {
    end.state = TrialState::complete;
  }
  if (end.failure.empty() && !std::isnan(value)) end.values = {value};
  const bool is_from_best = options_.definition.keeps_best && uses_curve && reading;
  sides_.complete(end, is_from_best ? reading->beside : MetricValues());
  return end;
}

}  // namespace inspan

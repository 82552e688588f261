#include "tuning/metrics/printed_metrics.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/metrics/line_scanner.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

bool is_same(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

// Training is what an unlabelled line is about.
std::string_view held_out_section(const Field& field) {
  return is_training_split(field.section) ? std::string_view() : field.section;
}

std::string long_name(const Field& field) {
  return printable(field.lead.empty() ? field.full_name() : field.lead + "_" + field.name);
}

}  // namespace

PrintedMetrics::PrintedMetrics(MetricSpec spec)
    : MetricSource(spec), spec_(std::move(spec)), name_(normalise_name(spec_.name)) {}

void PrintedMetrics::feed(std::string_view bytes) {
  for (const auto& line : lines_.feed(bytes)) read(line);
}

void PrintedMetrics::finish() {
  for (const auto& line : lines_.finish()) read(line);
  release_held();
}

void PrintedMetrics::read(const PrintedLine& line) {
  if (spec_.regex) return redraws_.observe(line, read_by_regex(*spec_.regex, line));
  auto fields = tables_.read(line);
  // Once the metric has been seen, the other names on offer no longer matter.
  const bool may_matter =
      !last_ || spec_.lists_all || contains(lowercase(line.text), split(name_, '_').back());
  if (fields.empty() && may_matter) fields = scan_line(line.text);
  redraws_.observe(line, read_by_name(line, fields));
}

bool PrintedMetrics::is_mention(const Field& field, std::string_view line) const {
  if (!field.answers_to(name_)) return false;
  if (!field.looks_like_prose()) return true;
  const bool is_habit = last_field_ && last_field_->separator == ' ';
  const bool ends_line = trim(line).ends_with(fmt::format(" {}", field.number.value));
  return field.number.doubt.empty() && (is_habit || ends_line);
}

std::vector<const Field*> PrintedMetrics::mentions_in(std::string_view line,
                                                      std::span<const Field> fields) {
  std::vector<const Field*> mentions;
  for (const auto& field : fields) {
    if (is_mention(field, line)) mentions.push_back(&field);
    if (field.looks_like_prose() || (field.separator == '|' && !field.number.doubt.empty()))
      continue;
    if (!last_ || spec_.lists_all || field.name.ends_with(split(name_, '_').back()))
      note_seen(field.short_name(), field.number.bracketed.value_or(field.number.value));
  }
  const auto is_exact = [&](const Field* field) {
    return field->full_name() == name_ && field->lead.empty();
  };
  const auto has_lead = [](const Field* field) { return !field->lead.empty(); };
  if (std::ranges::any_of(mentions, is_exact)) std::erase_if(mentions, std::not_fn(is_exact));
  if (!std::ranges::all_of(mentions, has_lead)) std::erase_if(mentions, has_lead);
  return mentions;
}

bool PrintedMetrics::read_by_name(const PrintedLine& line, std::span<const Field> fields) {
  const auto mentions = mentions_in(line.text, fields);
  if (mentions.empty()) return false;
  const Field& field = *mentions.front();
  const Position position = position_in(fields);
  const auto is_unclear = [&](const Field* other) {
    return !other->number.doubt.empty() || !is_same(other->number.value, field.number.value);
  };
  if (field.number.is_absent) {
    // Logs say so for the steps between two evaluations, so it does not fail the trial.
    skip(line.text, field.number.doubt);
  } else if (const auto other = std::ranges::find_if(mentions, is_unclear);
             other != mentions.end()) {
    if (mentions.size() == 1 && hold_average(line.text, field, position)) return true;
    const auto why = (*other)->number.doubt;
    const bool is_told_apart = long_name(field) != long_name(**other);
    const std::string two =
        fmt::format("has two values, {} and {},", long_name(field), long_name(**other));
    doubt(line.text, why.empty() ? (is_told_apart ? two : "has two values") : std::string(why));
  } else if (is_same_metric(line.text, field)) {
    last_field_ = field;
    is_of_batches_ = position.step || line.is_redraw || batches_in(line.text);
    record_others(fields, field.separator == ' ');
    record(field.number.value, position, line);
  }
  return true;
}

// An evaluation's meter prints the last batch and then the average: "Test: [9/9] Acc: 62.5 (71.3)".
// A script that also prints the result by itself is taken at its word.
bool PrintedMetrics::hold_average(std::string_view line, const Field& field,
                                  const Position& position) {
  const auto batches = batches_in(line);
  const auto average = field.number.bracketed;
  has_meter_ = has_meter_ || (average && batches);
  if (last_field_ || !average || !names_held_out_data(field.section) || !batches) return false;
  if (held_ && held_->batches && held_->batches->done + 1 != batches->done) release_held();
  ends_in_doubt_ = !batches->is_at_end();
  if (ends_in_doubt_) return false;
  held_ = {.value = *average, .position = position, .batches = batches};
  ambiguity_.clear();
  return true;
}

bool PrintedMetrics::is_same_metric(std::string_view line, const Field& field) {
  if (!last_field_) return true;
  const auto lead_matters = [&](const Field& f) {
    return !f.lead.empty() && !name_.starts_with(f.lead + "_") && !name_.ends_with("_" + f.lead);
  };
  if (lead_matters(field) && !lead_matters(*last_field_)) {
    if (!is_same(field.number.value, last_field_->number.value))
      skip(line, "may be another metric");
    return false;
  }
  const bool other_section = held_out_section(*last_field_) != held_out_section(field) &&
                             last_field_->short_name() != field.short_name();
  if (other_section || (lead_matters(field) && last_field_->lead != field.lead)) {
    clash_ = fmt::format("{} is ambiguous: it is printed both as {} and as {}", spec_.name,
                         long_name(*last_field_), long_name(field));
  }
  return true;
}

bool PrintedMetrics::read_by_regex(const MetricRegex& regex, const PrintedLine& line) {
  const auto match = regex.find(line.text);
  if (!match && !spec_.lists_all) return false;
  const auto fields = scan_line(line.text);
  if (spec_.lists_all) mentions_in(line.text, fields);
  if (!match) return false;
  const auto number = read_printed_number(trim(match->value));
  if (!number || !number->doubt.empty()) {
    doubt(line.text, number ? number->doubt : "is not a number where --metric-regex has its group");
    return true;
  }
  const auto step = read_printed_number(trim(match->step));
  record_others(fields, false);
  record(number->value, step ? Position{.step = step->value} : position_in(fields), line);
  return true;
}

void PrintedMetrics::skip(std::string_view line, std::string_view why) {
  ambiguity_ = fmt::format("{} is ambiguous: it {} in \"{}\"", spec_.name, why,
                           shorten(printable(trim(line)), 200));
}

void PrintedMetrics::doubt(std::string_view line, std::string_view why) {
  release_held();
  skip(line, why);
  ends_in_doubt_ = true;
}

void PrintedMetrics::record(double value, const Position& position, const PrintedLine& line) {
  ends_in_doubt_ = false;
  if (held_ && !held_->batches && held_->position.epoch != position.epoch) release_held();
  held_.reset();
  if (!last_ || !is_same(last_->value, value) || !redraws_.continues(line)) {
    add_point(value, position);
  } else if (position.epoch != last_position_.epoch) {
    held_ = {.value = value, .position = position};
  }
}

void PrintedMetrics::release_held() {
  if (const auto held = std::exchange(held_, std::nullopt)) add_point(held->value, held->position);
}

void PrintedMetrics::add_point(double value, const Position& position) {
  last_ = {.step = steps_.place(position), .value = value};
  last_position_ = position;
  if (!readings_.empty() && readings_.back().point.step == last_->step) readings_.pop_back();
  readings_.push_back({*last_, others_, position});
}

void PrintedMetrics::record_others(std::span<const Field> fields, bool spaced) {
  for (const auto& field : fields) {
    const bool is_metric = (field.answers_to(name_) && held_out_section(field).empty()) ||
                           (last_field_ && last_field_->full_name() == field.full_name());
    if (is_metric || field.is_step() || field.is_epoch() || !field.number.doubt.empty() ||
        field.looks_like_prose() || (field.separator == ' ' && !spaced)) {
      continue;
    }
    keep_beside(others_, field.full_name(), field.number.value);
  }
}

bool PrintedMetrics::looks_like_training() const {
  return last_field_ && !names_held_out_data(last_field_->full_name()) &&
         (is_of_batches_ || (!names_a_split(name_) && !has_meter_));
}

std::optional<std::string> PrintedMetrics::problem() const {
  if (!clash_.empty()) return clash_ + "; name one of them, or use --metric-regex";
  if (ends_in_doubt_) return ambiguity_ + "; pick the value with --metric-regex";
  if (last_) {
    if (std::isnan(last_->value)) return spec_.name + " is nan";
    return std::nullopt;
  }
  if (!ambiguity_.empty()) return ambiguity_;
  if (spec_.regex) return "no line of rank 0's output matches --metric-regex";
  if (seen().values().empty()) {
    return fmt::format(
        "{0} was never printed, nor any other metric; print a line such as "
        "\"{0}=0.31\" from rank 0",
        spec_.name);
  }
  return fmt::format("{} was never printed; names seen: {}", spec_.name, seen().names());
}

}  // namespace inspan

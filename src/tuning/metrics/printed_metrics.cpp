#include "tuning/metrics/printed_metrics.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

constexpr std::size_t longest_line = mebibyte;
constexpr std::size_t most_names = 40;

bool is_step(const Field& field) {
  const bool is_rate = std::ranges::count(field.words, "per") > 0;
  return !is_rate && is_one_of(field.words.back(), "step global_step iter iteration");
}

bool is_epoch(const Field& field) {
  return is_one_of(field.name, "epoch") ||
         (field.words.back() == "epoch" &&
          !is_one_of(field.name, "best_epoch per_epoch max_epoch"));
}

Position position_in(std::span<const Field> fields) {
  Position position;
  for (const auto& field : fields) {
    if (field.number.is_absent) continue;
    if (is_step(field) && !position.step) position.step = field.number.value;
    if (is_epoch(field) && !position.epoch) position.epoch = field.number.value;
  }
  return position;
}

// "Loaded 3 files" has the same shape as "loss 3", so a whole number needs its "=" or ":".
bool looks_like_prose(const Field& field) {
  return field.separator == ' ' && field.number.is_integer;
}

bool is_same(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

// Training is what an unlabelled line is about.
std::string_view held_out_section(const Field& field) {
  return is_one_of(field.section, "train training") ? std::string_view() : field.section;
}

std::string long_name(const Field& field) {
  return printable(field.lead.empty() ? field.full_name() : field.lead + "_" + field.name);
}

}  // namespace

PrintedMetrics::PrintedMetrics(MetricSpec spec)
    : spec_(std::move(spec)), name_(normalise_name(spec_.name)) {}

void PrintedMetrics::feed(std::string_view bytes) {
  for (;;) {
    // Keras redraws with backspaces.
    const auto end = bytes.find_first_of("\n\r\b");
    line_ += bytes.substr(0, end);
    if (line_.size() > 2 * longest_line) line_.erase(0, line_.size() - longest_line);
    if (end == std::string_view::npos) return;
    end_line();
    redrawn_ = bytes[end] != '\n';
    bytes.remove_prefix(end + 1);
  }
}

std::vector<MetricReading> PrintedMetrics::take_readings() {
  std::vector<MetricReading> readings;
  for (const CurvePoint& point : std::exchange(curve_, {})) readings.push_back({point, others_});
  return readings;
}

void PrintedMetrics::end_line() {
  const std::string line = strip_escapes(line_);
  line_.clear();
  // Python shows the source line under a warning and under each frame of a traceback.
  const bool is_source = after_location_ && line.starts_with("  ");
  after_location_ =
      (contains(line, ".py:") && contains(line, "Warning: ")) || contains(line, "  File \"");
  if (is_source) return;
  if (spec_.regex) return read_by_regex(*spec_.regex, line);
  // Once the metric has been seen, the other names on offer no longer matter.
  if (last_ && !contains(lowercase(line), split(name_, '_').back())) return;
  read_by_name(line, scan_line(line));
}

bool PrintedMetrics::is_mention(const Field& field, std::string_view line) const {
  if (!field.answers_to(name_)) return false;
  if (!looks_like_prose(field)) return true;
  const bool is_habit = last_field_ && last_field_->separator == ' ';
  const bool ends_line = trim(line).ends_with(fmt::format(" {}", field.number.value));
  return field.number.doubt.empty() && (is_habit || ends_line);
}

void PrintedMetrics::read_by_name(std::string_view line, std::span<const Field> fields) {
  std::vector<const Field*> mentions;
  for (const auto& field : fields) {
    if (is_mention(field, line)) mentions.push_back(&field);
    if (last_ || looks_like_prose(field) || names_seen_.size() >= most_names) continue;
    const std::string name = shorten(printable(field.full_name()), 60);
    if (std::ranges::count(names_seen_, name) == 0) names_seen_.push_back(name);
  }
  const auto is_exact = [&](const Field* field) {
    return field->full_name() == name_ && field->lead.empty();
  };
  if (std::ranges::any_of(mentions, is_exact)) std::erase_if(mentions, std::not_fn(is_exact));
  if (mentions.empty()) return;

  const Field& field = *mentions.front();
  // Logs say so for the steps between two evaluations, so it does not fail the trial.
  if (field.number.is_absent) return skip(line, field.number.doubt);
  for (const Field* other : mentions) {
    if (!other->number.doubt.empty()) return doubt(line, other->number.doubt);
    if (!is_same(other->number.value, field.number.value)) return doubt(line, "has two values");
  }
  const auto lead_matters = [&](const Field& f) {
    return !f.lead.empty() && !name_.starts_with(f.lead + "_");
  };
  if (last_field_ && lead_matters(field) && !lead_matters(*last_field_)) {
    if (!is_same(field.number.value, last_field_->number.value))
      skip(line, "may be another metric");
    return;
  }
  if (last_field_) {
    const bool other_section = held_out_section(*last_field_) != held_out_section(field) &&
                               last_field_->full_name() != field.full_name();
    if (other_section || (lead_matters(field) && last_field_->lead != field.lead)) {
      clash_ = fmt::format("{} is ambiguous: it is printed both as {} and as {}", spec_.name,
                           long_name(*last_field_), long_name(field));
    }
  }
  last_field_ = field;
  record(field.number.value, position_in(fields));
  record_others(fields, field.separator == ' ');
}

void PrintedMetrics::read_by_regex(const MetricRegex& regex, std::string_view line) {
  const auto match = regex.find(line);
  if (!match) return;
  const auto number = read_printed_number(trim(match->value));
  if (!number) return doubt(line, "is not a number where --metric-regex has its group");
  if (!number->doubt.empty()) return doubt(line, number->doubt);
  const auto fields = scan_line(line);
  const auto step = read_printed_number(trim(match->step));
  record(number->value, step ? Position{.step = step->value} : position_in(fields));
  record_others(fields, false);
}

void PrintedMetrics::skip(std::string_view line, std::string_view why) {
  ambiguity_ = fmt::format("{} is ambiguous: it {} in \"{}\"", spec_.name, why,
                           shorten(printable(trim(line)), 200));
}

void PrintedMetrics::doubt(std::string_view line, std::string_view why) {
  skip(line, why);
  ends_in_doubt_ = true;
}

void PrintedMetrics::record(double value, const Position& position) {
  ends_in_doubt_ = false;
  // A progress bar repeats its last value with each redraw.
  if (redrawn_ && last_ && is_same(last_->value, value)) return;
  last_ = {.step = steps_.place(position), .value = value};
  if (!curve_.empty() && curve_.back().step == last_->step) curve_.pop_back();
  curve_.push_back(*last_);
}

void PrintedMetrics::record_others(std::span<const Field> fields, bool spaced) {
  for (const auto& field : fields) {
    if (field.answers_to(name_) && held_out_section(field).empty()) continue;
    if (is_step(field) || is_epoch(field) || !field.number.doubt.empty() ||
        looks_like_prose(field) || (field.separator == ' ' && !spaced)) {
      continue;
    }
    const std::string name = shorten(printable(field.full_name()), 100);
    const auto known = std::ranges::find(others_, name, &MetricValues::value_type::first);
    if (known != others_.end()) {
      known->second = field.number.value;
    } else if (others_.size() < most_names && !(last_field_ && last_field_->full_name() == name)) {
      others_.emplace_back(name, field.number.value);
    }
  }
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
  if (names_seen_.empty()) {
    return fmt::format(
        "{0} was never printed, nor any other metric; print a line such as "
        "\"{0}=0.31\" from rank 0",
        spec_.name);
  }
  return fmt::format("{} was never printed; names seen: {}", spec_.name, join(names_seen_, ", "));
}

}  // namespace inspan

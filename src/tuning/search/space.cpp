#include "tuning/search/space.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"

namespace inspan {
namespace {

double scaled(const Parameter& parameter, double value) {
  return parameter.log ? std::log(value) : value;
}

// The ends of the unit interval, on the parameter's scale.
std::pair<double, double> scaled_bounds(const Parameter& parameter) {
  return {scaled(parameter, parameter.low - (parameter.step / 2)),
          scaled(parameter, parameter.high + (parameter.step / 2))};
}

// Rounds to the decimal place `digits` below the first digit of `scale`.
double round_decimal(double value, double scale, int digits) {
  if (value == 0 || scale == 0) return 0;
  const auto magnitude = [](double x) {
    return static_cast<int>(std::floor(std::log10(std::abs(x))));
  };
  const int places = digits + magnitude(value) - magnitude(scale);
  if (places < 0) return 0;
  return parse_real(fmt::format("{:.{}e}", value, std::min(places, 16))).value_or(value);
}

// Without an exponent: argparse takes "-1e-05" for a flag, and YAML takes "1e-05" for a string.
std::string plain_decimal(double value) {
  if (value != 0 && (std::abs(value) < 1e-15 || std::abs(value) > 1e16)) {
    const std::string text = fmt::format("{}", value);
    return contains(text, ".") ? text : replace_all(text, "e", ".0e");
  }
  std::array<char, 64> buffer{};
  const auto written = std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed);
  return {buffer.begin(), written.ptr};
}

bool is_whole(double value) {
  return value == std::floor(value);
}

}  // namespace

std::optional<std::uint64_t> Parameter::value_count() const {
  if (low == high) return 1;
  if (step == 0) return std::nullopt;
  return std::llround((high - low) / step) + 1;
}

double Parameter::value_at(std::uint64_t position) const {
  if (position == 0) return low;
  const double offset = static_cast<double>(position) * step;
  if (kind != Kind::real) return low + offset;
  // So that the fourth value of uniform(0,1,0.1) is 0.3, not 0.30000000000000004.
  return round_decimal(low + offset, std::max(std::abs(low), offset), 14);
}

void Parameter::end_on_a_step() {
  if (step > 0) high = value_at(static_cast<std::uint64_t>(((high - low) / step) + 1e-9));
}

std::optional<double> Parameter::admit(double value) const {
  const double slack = step * 1e-6;
  if (std::isnan(value) || value < low - slack || value > high + slack) return std::nullopt;
  if (step == 0) return value;
  const double nearest = value_at(std::llround((value - low) / step));
  return std::abs(nearest - value) <= slack ? std::optional(nearest) : std::nullopt;
}

double Parameter::to_unit(double value) const {
  const auto [from, to] = scaled_bounds(*this);
  return to > from ? (scaled(*this, value) - from) / (to - from) : 0.5;
}

std::pair<double, double> Parameter::unit_cell(double value) const {
  return {to_unit(value - (step / 2)), to_unit(value + (step / 2))};
}

double Parameter::from_unit(double unit) const {
  const auto [from, to] = scaled_bounds(*this);
  const double position = std::lerp(from, to, unit);
  const double value = std::clamp(log ? std::exp(position) : position, low, high);
  if (step > 0) return value_at(std::llround((value - low) / step));
  const double range = high - low;
  const double rounded =
      log ? round_decimal(value, std::min(value, range), 5) : round_decimal(value, range, 6);
  return std::clamp(rounded, low, high);
}

std::string Parameter::text(double value) const {
  if (kind == Kind::choice) return choices[static_cast<std::size_t>(value)].text;
  const bool always_whole = step > 0 && is_whole(step) && is_whole(low);
  const std::string text = plain_decimal(value);
  return always_whole || contains(text, ".") ? text : text + ".0";
}

std::string Parameter::describe() const {
  if (kind == Kind::choice) {
    std::vector<std::string> texts;
    for (const auto& choice : choices) {
      texts.push_back(choice.quoted ? '"' + choice.text + '"' : choice.text);
    }
    return fmt::format("choice({})", join(texts, ","));
  }
  const bool has_step = step != (kind == Kind::integer ? 1 : 0);
  return fmt::format("{}{}({},{}{})", log ? "log" : "", kind == Kind::integer ? "int" : "uniform",
                     low, high, has_step ? fmt::format(",{}", step) : "");
}

const Setting* find_setting(std::span<const Setting> settings, std::string_view name) {
  const auto found =
      std::ranges::find_if(settings, [&](const Setting& s) { return s.parameter->name == name; });
  return found != settings.end() ? &*found : nullptr;
}

Settings settings_at(const Space& space, const Point& point) {
  Settings settings;
  for (std::size_t i = 0; i < space.size(); ++i) {
    settings.push_back({std::make_shared<Parameter>(space[i]), point[i]});
  }
  return settings;
}

std::optional<std::uint64_t> point_count(const Space& space) {
  std::uint64_t product = 1;
  for (const auto& parameter : space) {
    const auto count = parameter.value_count();
    if (!count || __builtin_mul_overflow(product, *count, &product)) return std::nullopt;
  }
  return product;
}

Point point_at(const Space& space, std::uint64_t position) {
  Point point;
  for (const auto& parameter : space) {
    const std::uint64_t count = parameter.value_count().value_or(1);
    point.push_back(parameter.value_at(position % count));
    position /= count;
  }
  return point;
}

}  // namespace inspan

#include "ui/report/chart.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

constexpr double letter_width = 6.5;

std::vector<Tick> round_ticks(double low, double high, bool whole) {
  const double rough = (high - low) / 5;
  const double unit = std::pow(10, std::floor(std::log10(rough)));
  double step = unit;
  for (const double multiple : {2, 5, 10}) step = step < rough * 0.8 ? unit * multiple : step;
  if (whole) step = std::max(step, 1.0);
  std::vector<Tick> ticks;
  for (int i = 0; i < 10; ++i) {
    const double value = ((std::ceil(low / step) + i) * step) + 0.0;
    if (value <= high) ticks.push_back({value, brief_number(value)});
  }
  return ticks;
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped +=
        contains("&<>\"'", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

std::string as_tiles(const std::string& svgs) {
  return svgs.empty() ? "" : "<div class=\"tiles\">" + svgs + "</div>";
}

double Axis::place(double value) const {
  value = std::clamp(value, low, high);
  return log ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

Axis numeric_axis(std::string title, std::span<const double> values, bool log) {
  constexpr double largest = 1e150;
  double low = largest;
  double high = -largest;
  bool whole = true;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, std::max(value, -largest));
    high = std::max(high, std::min(value, largest));
    whole = whole && value == std::floor(value);
  }
  if (low > high) low = high = 0;
  Axis axis{.title = std::move(title), .log = log && low > 1 / largest && high >= 30 * low};
  if (axis.log) {
    const double margin = std::pow(high / low, 0.04);
    axis.low = low / margin;
    axis.high = high * margin;
    for (const Tick& power : round_ticks(std::log10(axis.low), std::log10(axis.high), true)) {
      axis.ticks.push_back({std::pow(10, power.value), brief_number(std::pow(10, power.value))});
    }
    return axis;
  }
  const double margin = high - low > std::max(std::abs(high) * 1e-9, 1 / largest)
                            ? (high - low) * 0.04
                            : std::max(std::abs(high) * 0.1, 0.5);
  axis.low = low - margin;
  axis.high = high + margin;
  axis.ticks = round_ticks(axis.low, axis.high, whole);
  return axis;
}

Axis labelled_axis(std::string title, std::span<const std::string> labels) {
  Axis axis{.title = std::move(title),
            .low = -0.5,
            .high = static_cast<double>(std::max<std::size_t>(labels.size(), 1)) - 0.5};
  for (double at = 0; const auto& label : labels) axis.ticks.push_back({at++, label});
  return axis;
}

Chart::Chart(std::string_view name, Axis x, Axis y, double width, double height, double label_width)
    : x_(std::move(x)),
      y_(std::move(y)),
      corner_{label_width, 24},
      size_{width - label_width - 20, height - 24 - 42} {
  body_ = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">)", width, height,
                      html_text(name));
  const auto text = [&](Spot at, const char* style, const std::string& label, double room) {
    const auto letters = static_cast<std::size_t>(std::max(room / letter_width, 5.0));
    body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>)", at.x, at.y, style,
                         html_text(shorten(printable(label), letters)));
  };
  const std::size_t stride =
      1 + static_cast<std::size_t>(static_cast<double>(x_.ticks.size()) * 30 / size_.x);
  for (std::size_t i = 0; i < x_.ticks.size(); i += stride) {
    const Tick& tick = x_.ticks[i];
    line(std::array<Spot, 2>{{{tick.value, y_.low}, {tick.value, y_.high}}}, "grid", "");
    text({on_page({tick.value, y_.low}).x, corner_.y + size_.y + 16}, "middle", tick.label,
         size_.x * static_cast<double>(stride) / static_cast<double>(x_.ticks.size()));
  }
  for (const Tick& tick : y_.ticks) {
    line(std::array<Spot, 2>{{{x_.low, tick.value}, {x_.high, tick.value}}}, "grid", "");
    text({corner_.x - 6, on_page({x_.low, tick.value}).y + 4}, "end", tick.label, label_width + 8);
  }
  text({corner_.x + (size_.x / 2), height - 6}, "middle title", x_.title, size_.x);
  text({corner_.x, 14}, "title", y_.title, size_.x);
}

Spot Chart::on_page(Spot at) const {
  return {corner_.x + (size_.x * x_.place(at.x)), corner_.y + (size_.y * (1 - y_.place(at.y)))};
}

void Chart::add(std::string_view tag, std::string_view attributes, std::string_view style,
                std::string_view hint) {
  const std::string title = hint.empty() ? "" : "<title>" + html_text(hint) + "</title>";
  body_ += fmt::format(R"(<{0} {1} class="{2}">{3}</{0}>)", tag, attributes, style, title) + "\n";
}

void Chart::dot(Spot at, std::string_view style, std::string_view hint) {
  if (std::isnan(at.x) || std::isnan(at.y)) return;
  const Spot centre = on_page(at);
  add("circle",
      fmt::format(R"(cx="{:.1f}" cy="{:.1f}" r="{}")", centre.x, centre.y, style == "best" ? 5 : 3),
      style, hint);
}

void Chart::line(std::span<const Spot> spots, std::string_view style, std::string_view hint) {
  std::string points;
  for (const Spot at : spots) {
    if (!std::isnan(at.y)) points += fmt::format("{:.1f},{:.1f} ", on_page(at).x, on_page(at).y);
  }
  add("polyline", fmt::format(R"(points="{}")", points), style, hint);
}

void Chart::bar(Spot from, Spot to, std::string_view style, std::string_view hint) {
  const Spot a = on_page(from);
  const Spot b = on_page(to);
  // Both ends are rounded alike, so that bars which touch do not overlap.
  const double left = std::round(a.x * 100) / 100;
  add("rect",
      fmt::format(R"(x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}")", left, b.y,
                  (std::round(b.x * 100) / 100) - left, a.y - b.y),
      style, hint);
}

}  // namespace inspan

#include "base/units.h"

#include <algorithm>
#include <ctime>
#include <map>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"

namespace inspan {
namespace {

std::string format_time(WallTime time, std::tm* (*convert)(const std::time_t*, std::tm*),
                        char separator) {
  const std::time_t seconds = WallClock::to_time_t(time);
  std::tm parts{};
  convert(&seconds, &parts);
  return fmt::format("{}-{:02}-{:02}{}{:02}:{:02}:{:02}.{:06}", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, separator, parts.tm_hour, parts.tm_min,
                     parts.tm_sec, time.time_since_epoch() % 1s / 1us);
}

// Takes a number and the letters after it from the start of `text`.
std::optional<std::pair<double, std::string>> take_quantity(std::string_view& text) {
  const auto unit = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto end = std::min(text.find_first_of("0123456789.", unit), text.size());
  const auto number = parse_real(text.substr(0, unit));
  if (!number) return std::nullopt;
  std::pair quantity(*number, lowercase(trim(text.substr(unit, end - unit))));
  text.remove_prefix(end);
  return quantity;
}

}  // namespace

std::optional<Clock::duration> parse_duration(std::string_view text) {
  if (text == "0") return 0s;
  const std::map<std::string, Seconds> units{
      {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}};
  Seconds sum{};
  do {
    const auto quantity = take_quantity(text);
    if (!quantity || !units.contains(quantity->second)) return std::nullopt;
    sum += quantity->first * units.at(quantity->second);
  } while (!text.empty());
  if (sum > 24h * 3650) return std::nullopt;
  return std::chrono::round<Clock::duration>(sum);
}

std::optional<Bytes> parse_bytes(std::string_view text) {
  const auto quantity = take_quantity(text);
  if (!quantity || !text.empty()) return std::nullopt;
  const auto& [number, unit] = *quantity;
  if (!is_one_of(unit, "m mb mib g gb gib") || number > 1e9) return std::nullopt;
  return static_cast<Bytes>(number * static_cast<double>(unit[0] == 'g' ? gibibyte : mebibyte));
}

std::string format_duration(Seconds duration) {
  const double seconds = std::clamp(duration.count(), 0.0, 1e12);
  if (seconds < 9.95) return fmt::format("{:.1f}s", seconds);
  const auto whole = std::chrono::round<std::chrono::seconds>(Seconds(seconds));
  if (whole < 1min) return fmt::format("{}s", whole / 1s);
  if (whole < 1h) return fmt::format("{}m{:02}s", whole / 1min, whole % 1min / 1s);
  if (whole < 24h) return fmt::format("{}h{:02}m", whole / 1h, whole % 1h / 1min);
  return fmt::format("{}d{:02}h", whole / 24h, whole % 24h / 1h);
}

std::string format_bytes(Bytes bytes) {
  if (bytes < gibibyte) return fmt::format("{}M", bytes / mebibyte);
  return fmt::format("{:.1f}G", static_cast<double>(bytes) / gibibyte);
}

std::string format_utc(WallTime time) {
  return format_time(time, gmtime_r, ' ');
}

std::optional<WallTime> parse_utc(std::string_view text) {
  const std::string whole(text);
  std::tm fields{};
  const char* rest = strptime(whole.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  return from_unix_seconds(static_cast<double>(timegm(&fields)) +
                           parse_real(std::string("0") + rest).value_or(0));
}

std::string format_local(WallTime time) {
  return format_time(time, localtime_r, 'T');
}

double to_unix_seconds(WallTime time) {
  return Seconds(time.time_since_epoch()).count();
}

WallTime from_unix_seconds(double seconds) {
  return WallTime(std::chrono::round<WallClock::duration>(Seconds(std::clamp(seconds, 0.0, 9e9))));
}

}  // namespace inspan

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace inspan {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;
using Seconds = std::chrono::duration<double>;

inline constexpr Instant never = Instant::max();

using Bytes = std::uint64_t;
inline constexpr Bytes kibibyte = 1024;
inline constexpr Bytes mebibyte = 1024 * kibibyte;
inline constexpr Bytes gibibyte = 1024 * mebibyte;

// "0.4s", "42s", "3m05s", "2h10m", "3d04h".
std::string format_duration(Seconds duration);

// Reads "90s", "10m", "1.5h", "1d", "1h30m" and "0".
std::optional<Clock::duration> parse_duration(std::string_view text);

// Reads "512M", "20G" and "1.5GiB", all in powers of 1024.
std::optional<Bytes> parse_bytes(std::string_view text);

// "512M", "20.0G".
std::string format_bytes(Bytes bytes);

// "2026-01-31 12:00:00.000000", the form that Optuna stores.
std::string format_utc(WallTime time);

std::optional<WallTime> parse_utc(std::string_view text);

// "2026-01-31T12:00:00.000000" in the local zone.
std::string format_local(WallTime time);

double to_unix_seconds(WallTime time);
// Clamps to the years that the clock can hold.
WallTime from_unix_seconds(double seconds);

}  // namespace inspan

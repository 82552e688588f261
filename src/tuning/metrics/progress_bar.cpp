#include "tuning/metrics/progress_bar.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

// No description or counter is further in, and the rest of a line may be very long.
constexpr std::size_t longest_start = 1000;

}  // namespace

bool is_cut_bar(std::string_view line) {
  line = line.substr(0, longest_start + 1);
  if (line.size() > longest_start) return false;
  for (auto at = line.find('['); at != std::string_view::npos; at = line.find('[', at + 1)) {
    // "[00:04<00:00, 12.5it/s", or "[00:04, 12.5it/s" without a total.
    const auto rest = line.substr(at + 1);
    const auto time = rest.substr(0, rest.find_first_not_of("0123456789:"));
    const auto after = rest.substr(time.size());
    if (!contains(time, ":") || !(after.starts_with('<') || after.starts_with(", "))) continue;
    return std::ranges::count(rest, ']') <= std::ranges::count(rest, '[');
  }
  return false;
}

std::string_view description_of_bar(std::string_view line) {
  const auto start = line.substr(0, longest_start);
  for (auto at = start.find(": "); at != std::string_view::npos; at = start.find(": ", at + 1)) {
    const auto rest = trim(start.substr(at + 1));
    const auto digits = rest.find_first_not_of("0123456789");
    if (digits > 0 && digits <= 3 && rest[digits] == '%') return line.substr(0, at);
  }
  return line;
}

std::optional<Batches> batches_in(std::string_view line) {
  line = line.substr(0, longest_start);
  for (auto at = line.find('['); at != std::string_view::npos; at = line.find('[', at + 1)) {
    const auto parts = split(line.substr(at + 1, line.find(']', at) - at - 1), '/');
    const auto done = parse_integer(trim(parts.front()));
    const auto total = parse_integer(trim(parts.back()));
    if (parts.size() != 2 || !done || !total || *done > *total) continue;
    const auto before = trim(line.substr(0, at));
    if (before.ends_with(']') || is_split(split(normalise_name(before), '_').back()))
      return Batches{.done = std::min(*done, INT64_MAX - 1), .total = *total};
  }
  return std::nullopt;
}

}  // namespace inspan

#include "machine/device/visibility.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace inspan {
namespace {

std::optional<int> find_entry(std::span<const Device> counted, std::string_view entry) {
  if (entry.starts_with("GPU-")) {
    const auto matches = [&](const Device& device) { return device.uuid.starts_with(entry); };
    if (std::ranges::count_if(counted, matches) != 1) return std::nullopt;
    return std::ranges::find_if(counted, matches)->index;
  }
  const auto position = parse_integer(entry).value_or(-1);
  if (position < 0 || std::cmp_greater_equal(position, counted.size())) return std::nullopt;
  return counted[position].index;
}

}  // namespace

std::set<int> parse_device_list(std::string_view text) {
  constexpr int largest = 8191;
  std::set<int> indices;
  for (const auto item : split(text, ',')) {
    const auto ends = split(item, '-');
    const auto first = parse_integer(trim(ends.front())).value_or(-1);
    const auto last = parse_integer(trim(ends.back())).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last > largest) {
      throw UsageError(R"(--devices takes indices and ranges such as "0,2,4-7" (got "{}"))", text);
    }
    for (auto index = first; index <= last; ++index) indices.insert(static_cast<int>(index));
  }
  return indices;
}

std::vector<Device> visible_gpus(std::span<const Device> all, std::string_view value) {
  std::vector<Device> counted;
  std::ranges::remove_copy_if(all, std::back_inserter(counted), &Device::hidden);
  std::set<int> named;
  for (const auto entry : split(value, ',')) {
    const auto index = find_entry(counted, trim(entry));
    // CUDA stops at the first entry that it cannot use, and sees nothing if one is repeated.
    if (!index) break;
    if (!named.insert(*index).second) return {};
  }
  std::erase_if(counted, [&](const Device& device) { return !named.contains(device.index); });
  return counted;
}

std::string visibility_of(std::span<const Device> all, std::span<const Device> chosen) {
  const auto is_sound = [](const Device& device) { return device.problem.empty(); };
  if (std::ranges::all_of(all, is_sound)) return index_list(chosen);
  std::vector<std::string> uuids;
  for (const auto& device : chosen) uuids.push_back(device.uuid);
  return join(uuids, ",");
}

Environment cuda_variables(const std::string& value) {
  return {{cuda_visible_devices, value}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
}

}  // namespace inspan

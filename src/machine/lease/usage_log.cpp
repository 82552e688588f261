#include "machine/lease/usage_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

constexpr std::string_view usage_part = "usage";
constexpr auto usage_kept = std::chrono::days(400);
constexpr Bytes largest_day = 8 * mebibyte;
constexpr Bytes most_of_one_user = 64 * mebibyte;

std::string day_of(WallTime time) {
  return format_utc(time).substr(0, 10);
}

double in_milliseconds(Seconds time) {
  return std::round(time.count() * 1000) / 1000;
}

// False if the line cannot be true.
bool add_line(std::string_view line, DeviceKind kind, WallTime since, DeviceUse& sum) try {
  constexpr int most_devices = 1024;
  const Json json = line.size() < kibibyte ? parse_json(line) : Json();
  const auto time = [&](const char* key) { return Seconds(json.at(key).get<double>()); };
  const WallTime end = from_unix_seconds(json.at("end"));
  const Seconds span = time("span");
  const DeviceUse use{time("held"), time("measured"), time("busy"), time("waited")};
  const auto is_within = [](Seconds part, Seconds whole) { return part >= 0s && part <= whole; };
  if (!is_within(span, usage_kept) || !is_within(use.held, most_devices * (span + 1ms)) ||
      !is_within(use.measured, use.held) || !is_within(use.busy, use.measured) ||
      !is_within(use.waited, span) || end > WallClock::now() + 24h) {
    return false;
  }
  if (end >= since && json.at("cpu") == (kind == DeviceKind::cpu))
    sum.add(use, end - since >= span ? 1 : (end - since) / span);
  return true;
} catch (const Json::exception&) {
  return false;
}

// Returns whether all of it could be read.
bool add_days(const LeaseFolder& part, DeviceKind kind, WallTime since, DeviceUse& sum) {
  bool is_whole = true;
  Bytes left = most_of_one_user;
  const WallTime now = WallClock::now();
  const std::string first = day_of(std::max<WallTime>(since, now - usage_kept));
  for (WallTime day = now + 24h; day_of(day) >= first; day -= 24h) {
    if (std::error_code ignored; !exists(symlink_status(part.path() / day_of(day), ignored)))
      continue;
    const auto text = part.read(day_of(day), std::min(largest_day, left));
    is_whole = is_whole && text;
    if (!text) continue;
    left -= text->size();
    std::size_t faults = 0;
    for (std::string_view rest = *text; !rest.empty() && faults < 100;) {
      const std::size_t end = std::min(rest.find('\n'), rest.size() - 1);
      if (!add_line(rest.substr(0, end + 1), kind, since, sum)) ++faults;
      rest.remove_prefix(end + 1);
    }
    is_whole = is_whole && faults == 0;
  }
  return is_whole;
}

}  // namespace

void DeviceUse::add(const DeviceUse& other, double part) {
  held += part * other.held;
  measured += part * other.measured;
  busy += part * other.busy;
  waited += part * other.waited;
}

Path usage_folder(const Path& lease_folder) {
  return lease_folder == LeaseFolder::default_path({}) ? "/var/tmp/inspan" : lease_folder;
}

void log_use(const Path& lease_folder, DeviceKind kind, Seconds span, const DeviceUse& use) try {
  const WallTime now = WallClock::now();
  const LeaseFolder part = LeaseFolder(usage_folder(lease_folder)).own_part(usage_part);
  const Fd file = part.open_to_write(day_of(now), O_APPEND);
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0 || std::cmp_greater(size + kibibyte, largest_day)) return;
  for (const auto& day : size == 0 ? entry_names(part.path()) : std::vector<std::string>()) {
    // A file that keeps its old time would go to a cleaner.
    if (day >= day_of(now - usage_kept)) {
      utimensat(AT_FDCWD, (part.path() / day).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    } else {
      unlink((part.path() / day).c_str());
    }
  }
  const Json line{{"end", in_milliseconds(Seconds(to_unix_seconds(now)))},
                  {"span", in_milliseconds(span)},
                  {"cpu", kind == DeviceKind::cpu},
                  {"held", in_milliseconds(use.held)},
                  {"measured", in_milliseconds(use.measured)},
                  {"busy", in_milliseconds(use.busy)},
                  {"waited", in_milliseconds(std::min(use.waited, span))}};
  write_all(file.get(), dump_json(line) + "\n");
} catch (const std::exception&) {
  return;
}

std::map<uid_t, DeviceUse> read_use(const Path& lease_folder, DeviceKind kind, WallTime since,
                                    const Notify& warn) {
  std::map<uid_t, DeviceUse> all;
  const LeaseFolder folder(usage_folder(lease_folder));
  for (const uid_t user : folder.users_with(usage_part)) {
    const auto part = folder.part_of(usage_part, user);
    DeviceUse sum;
    if (part && !add_days(*part, kind, since, sum)) {
      warn(fmt::format("some records of {} are damaged or too large, and are left out: {}",
                       user_name(user), part->path().string()));
    }
    if (sum.held + sum.waited > 0s) all[user] = sum;
  }
  return all;
}

}  // namespace inspan

#include "machine/lease/lease_activity.h"

#include "base/error.h"
#include "base/json.h"

namespace inspan {
namespace {

std::string notice_name(const std::string& lease_id) {
  return "idle-" + lease_id;
}

}  // namespace

void LeaseActivity::note(const std::string& uuid, bool is_at_work, std::optional<double> load) {
  const WallTime now = WallClock::now();
  if (load) loads_[uuid] = *load;
  WallTime& last = last_work_.try_emplace(uuid, start_).first->second;
  if (is_at_work) last = now;
  const bool has_changed =
      now - last >= 1s ? idle_.try_emplace(uuid, last).second : idle_.erase(uuid) > 0;
  if (has_changed) post();
}

void LeaseActivity::post() try {
  notice_.reset();
  if (idle_.empty()) return;
  Json times;
  for (const auto& [uuid, since] : idle_) times[uuid] = to_unix_seconds(since);
  const LeaseFolder folder(folder_);
  // This removes the notices of jobs that were killed.
  folder.locked_records(notice_name(""));
  notice_.emplace(
      folder.post(notice_name(lease_id_), dump_json({{"version", 1}, {"idle", times}})));
} catch (const Error&) {
  return;  // others only miss a detail
}

std::optional<double> LeaseActivity::load() const {
  if (loads_.empty()) return std::nullopt;
  double sum = 0;
  for (const auto& [uuid, load] : loads_) sum += load;
  return sum / static_cast<double>(loads_.size());
}

IdleTimes read_idle_times(const LeaseFolder& folder, const std::string& lease_id, uid_t owner) {
  const auto posted = folder.locked_record(notice_name(lease_id));
  if (!posted || posted->owner != owner) return {};
  const Json json = parse_json(posted->text);
  if (!json.contains("idle")) return {};
  IdleTimes times;
  for (const auto& [uuid, since] : json.at("idle").items()) {
    if (since.is_number()) times[uuid] = from_unix_seconds(since);
  }
  return times;
}

}  // namespace inspan

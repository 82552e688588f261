#include "machine/lease/lease.h"

#include <sys/stat.h>

#include <algorithm>

namespace inspan {

std::vector<std::string> Lease::uuids() const {
  std::vector<std::string> all;
  for (const auto& claim : parts_.claims) all.push_back(claim.uuid);
  return all;
}

double Lease::fraction() const {
  if (share() == 0) return 1;
  const Bytes whole = std::max(devices().front().memory.value_or(0), share());
  return static_cast<double>(share()) / static_cast<double>(whole);
}

std::vector<int> Lease::fds() const {
  std::vector<int> all = parts_.table.fds();
  for (const auto& claim : parts_.claims) all.push_back(claim.lock.get());
  for (const int fd : parts_.record.fds()) all.push_back(fd);
  return all;
}

std::vector<LockedRecord*> Lease::records() {
  std::vector all{&parts_.record};
  if (share() > 0) all.push_back(&parts_.marker);
  if (auto* notice = parts_.activity.notice()) all.push_back(notice);
  return all;
}

bool Lease::touch() {
  for (const LockedRecord* record : records()) record->touch();
  return std::ranges::count_if(parts_.claims, [](const DeviceClaim& claim) {
           return futimens(claim.lock.get(), nullptr) != 0;
         }) == 0;
}

bool Lease::has_lost_files() {
  return std::ranges::any_of(records(), &LockedRecord::was_removed) ||
         std::ranges::any_of(parts_.claims, [&](const DeviceClaim& claim) {
           return !is_linked(folder() / LeaseFolder::lock_name(claim.uuid), claim.lock);
         });
}

void Lease::restore() {
  const LeaseFolder current(folder());
  for (auto& [uuid, lock] : parts_.claims) {
    if (is_linked(folder() / LeaseFolder::lock_name(uuid), lock)) continue;
    if (Fd again = current.try_hold(uuid, share() > 0)) lock = std::move(again);
  }
  for (LockedRecord* record : records()) {
    if (record->was_removed()) current.restore(*record);
  }
}

JobClaim::JobClaim(std::shared_ptr<Lease> lease, std::shared_ptr<JobCounts> counts)
    : lease_(std::move(lease)), counts_(std::move(counts)) {
  for (const auto& device : lease_->devices()) ++(*counts_)[device.uuid];
}

JobClaim::~JobClaim() {
  if (!lease_) return;
  for (const auto& device : lease_->devices()) --(*counts_)[device.uuid];
}

}  // namespace inspan

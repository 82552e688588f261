#include "machine/lease/lease.h"

namespace inspan {

std::vector<std::string> Lease::uuids() const {
  std::vector<std::string> all;
  for (const auto& claim : claims_) all.push_back(claim.uuid);
  return all;
}

std::vector<int> Lease::fds() const {
  std::vector<int> all;
  for (const auto& claim : claims_) all.push_back(claim.lock.get());
  for (const int fd : record_.fds()) all.push_back(fd);
  return all;
}

JobClaim::JobClaim(std::shared_ptr<const Lease> lease, std::shared_ptr<JobCounts> counts)
    : lease_(std::move(lease)), counts_(std::move(counts)) {
  for (const auto& device : lease_->devices()) ++(*counts_)[device.uuid];
}

JobClaim::~JobClaim() {
  if (!lease_) return;
  for (const auto& device : lease_->devices()) --(*counts_)[device.uuid];
}

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "machine/lease/lease_folder.h"

namespace inspan {

// What a holder tells others about its lease. Its devices count as leased while it is locked.
struct LeaseRecord {
  std::string id;
  uid_t owner = 0;  // of the file, so it cannot be forged
  pid_t pid = 0;
  WallTime since;
  std::vector<std::string> uuids;
  std::string command;
  Bytes share = 0;  // of each device's memory; 0 if it has them alone
  std::string job;  // "job 17 (ablate)", or empty
};

std::string lease_file_name(std::string_view id);
std::string to_text(const LeaseRecord& record);

// Absent for anything malformed. Users run different releases side by side, so unknown keys and
// later versions are accepted.
std::optional<LeaseRecord> parse_lease_record(const PostedText& posted);

std::vector<LeaseRecord> live_leases(const LeaseFolder& folder);

// "alice's job 17 (ablate), pid 4242: python train.py".
std::string describe(const LeaseRecord& record);

}  // namespace inspan

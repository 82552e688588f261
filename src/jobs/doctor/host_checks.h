#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/units.h"
#include "jobs/doctor/check.h"
#include "machine/os/mounts.h"

// Verdicts on the host, from facts that the caller has gathered.
namespace inspan {

struct FolderFacts {
  std::string path;
  std::string error;  // why it cannot be used
  std::optional<Mount> mount;
  Bytes size = 0;
  Bytes free = 0;
};

struct LeaseFolderFacts {
  FolderFacts folder;
  mode_t mode = 0;
  std::string closed_parent;  // a folder above it that other users cannot enter
  bool is_chosen = false;     // by INSPAN_LEASE_DIR
  bool in_container = false;
  std::optional<Mount> hosts_mount;  // the mount at that path for process 1, if that can be seen
};

struct CoreFacts {
  std::size_t usable = 0;
  std::size_t on_machine = 0;
  std::size_t gpus = 0;
  std::optional<std::int64_t> omp_threads;
};

Check check_shared_memory(const FolderFacts& shm, std::size_t gpus);
Check check_open_files(std::uint64_t soft, std::uint64_t hard);
Check check_cores(const CoreFacts& facts);
Check check_lease_folder(const LeaseFolderFacts& facts);
Check check_working_folder(const FolderFacts& folder);

}  // namespace inspan

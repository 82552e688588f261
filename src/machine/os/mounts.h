#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

struct Mount {
  std::string device;  // "major:minor"
  std::string root;    // the folder of the file system that is mounted
  std::string path;
  std::string type;
  std::string source;

  // NFS and the like. A FUSE mount counts unless it is known to be local.
  bool is_remote() const;
  bool is_in_memory() const { return type == "tmpfs" || type == "ramfs"; }
  // "/data (nfs4 from files:/export)".
  std::string describe() const;
};

std::vector<Mount> parse_mounts(std::string_view mountinfo);
std::vector<Mount> mounts_of(pid_t pid);

// Goes by the text of an absolute path without links, so a dead server cannot block it.
std::optional<Mount> mount_holding(std::span<const Mount> mounts, std::string_view path);

}  // namespace inspan

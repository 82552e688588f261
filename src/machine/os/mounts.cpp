#include "machine/os/mounts.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "machine/os/fd.h"

namespace inspan {
namespace {

std::string unescape(std::string_view field) {
  std::string text = replace_all(replace_all(field, "\\040", " "), "\\011", "\t");
  return replace_all(replace_all(text, "\\012", "\n"), "\\134", "\\");
}

}  // namespace

bool Mount::is_remote() const {
  if (type == "fuse" || type.starts_with("fuse.")) {
    return !is_one_of(type,
                      "fuse.fuse-overlayfs fuse.squashfuse fuse.squashfuse_ll fuse.mergerfs "
                      "fuse.lxcfs fuse.portal fuse.gvfsd-fuse");
  }
  return is_one_of(type, "nfs nfs4 cifs smb3 lustre gpfs beegfs ceph wekafs panfs afs 9p virtiofs");
}

std::string Mount::describe() const {
  return fmt::format("{} ({}{})", path, type, is_remote() ? " from " + source : "");
}

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  for (const auto line : split(mountinfo, '\n')) {
    // Any number of optional fields come before the dash.
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    mounts.push_back({.device = std::string(fields[2]),
                      .root = unescape(fields[3]),
                      .path = unescape(fields[4]),
                      .type = unescape(dash[1]),
                      .source = unescape(dash[2])});
  }
  return mounts;
}

std::vector<Mount> mounts_of(pid_t pid) {
  return parse_mounts(read_file(fmt::format("/proc/{}/mountinfo", pid)).value_or(""));
}

std::optional<Mount> mount_holding(std::span<const Mount> mounts, std::string_view path) {
  const Mount* found = nullptr;
  for (const auto& mount : mounts) {
    const std::size_t size = mount.path.size();
    const bool holds =
        path.starts_with(mount.path) && (size == 1 || path.size() == size || path[size] == '/');
    // A later mount covers an earlier one in the same place.
    if (holds && (found == nullptr || size >= found->path.size())) found = &mount;
  }
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

}  // namespace inspan

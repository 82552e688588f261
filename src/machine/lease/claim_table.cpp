#include "machine/lease/claim_table.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "machine/os/host.h"

namespace inspan {
namespace {

// An offset is 34 bits of a hash, 8 bits of a slot, and 20 bits for a length in mebibytes.
constexpr off_t slot_size = off_t{1} << 20;
constexpr off_t slot_count = 256;
constexpr off_t whole_length = slot_size - 1;

off_t first_offset(const std::string& scope, std::string_view uuid) {
  const auto hash = std::stoull(stable_hash(fmt::format("{}/{}", scope, uuid)), nullptr, 16);
  return static_cast<off_t>(hash % (1ULL << 34U)) * slot_count * slot_size;
}

// The lengths of other holders' locks, by their starts.
std::map<off_t, off_t> locks_from(const Fd& folder, off_t first) {
  std::map<off_t, off_t> locks;
  std::vector<std::pair<off_t, off_t>> unseen{{first, first + (slot_count * slot_size)}};
  while (!unseen.empty() && std::ssize(locks) < slot_count) {
    const auto [from, to] = unseen.back();
    unseen.pop_back();
    // The kernel names any one lock that is in the way.
    struct flock lock{.l_type = F_WRLCK, .l_start = from, .l_len = to - from};
    if (from >= to || fcntl(folder.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
      continue;
    if (lock.l_len <= 0 || lock.l_len > whole_length) break;  // it is not a claim
    locks[lock.l_start] = lock.l_len;
    unseen.emplace_back(from, lock.l_start);
    unseen.emplace_back(lock.l_start + lock.l_len, to);
  }
  return locks;
}

Claimed sum_of(const std::map<off_t, off_t>& locks) {
  Claimed claimed;
  for (const auto& [start, length] : locks) {
    if (length == whole_length) {
      claimed.is_whole = true;
    } else {
      claimed.shared += length * mebibyte;
    }
  }
  return claimed;
}

}  // namespace

ClaimTable::ClaimTable(const Path& lease_folder) {
  const auto add = [&](const Path& path, std::string scope) {
    Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder) anchors_.push_back({std::move(folder), std::move(scope)});
  };
  // A container has only the folder in common with us. The parent outlasts the folder's removal.
  add(lease_folder, "");
  std::error_code ignored;
  const Path real = std::filesystem::canonical(lease_folder, ignored);
  add(real.parent_path(), real.filename());
}

Claimed ClaimTable::on(std::string_view uuid) const {
  Claimed most;
  for (const auto& [folder, scope] : anchors_) {
    const Claimed claimed = sum_of(locks_from(folder, first_offset(scope, uuid)));
    most = {most.is_whole || claimed.is_whole, std::max(most.shared, claimed.shared)};
  }
  return most;
}

bool ClaimTable::try_claim(std::string_view uuid, Bytes share, Bytes capacity) const {
  bool has_claimed = false;
  for (const auto& [folder, scope] : anchors_) {
    const off_t first = first_offset(scope, uuid);
    struct flock lock{
        .l_type = F_RDLCK,
        .l_start = first + (static_cast<off_t>(random_bits() % slot_count) * slot_size),
        .l_len = share == 0 ? whole_length
                            : std::min(static_cast<off_t>(share / mebibyte), whole_length - 1)};
    if (fcntl(folder.get(), F_OFD_SETLK, &lock) != 0) continue;
    has_claimed = true;
    // Only now, so that of two who race, at least one sees the other.
    const auto others = locks_from(folder, first);
    const Claimed claimed = sum_of(others);
    if (share == 0 ? !others.empty()
                   : claimed.is_whole || claimed.shared + share > capacity ||
                         others.contains(lock.l_start)) {
      return false;
    }
  }
  if (!has_claimed && share > 0)
    throw Error("cannot share a GPU: the lease folder's file system does not lock ranges");
  return true;
}

std::vector<int> ClaimTable::fds() const {
  std::vector<int> all;
  for (const auto& anchor : anchors_) all.push_back(anchor.folder.get());
  return all;
}

}  // namespace inspan

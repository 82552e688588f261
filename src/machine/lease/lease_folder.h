#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// A file in the lease folder that counts for as long as its lock is held.
class LockedRecord {
 public:
  LockedRecord() = default;
  LockedRecord(LockedRecord&&) = default;
  LockedRecord& operator=(LockedRecord&&) = delete;
  ~LockedRecord();

  // Shows that its holder is awake, and keeps it from looking old to a cleaner of /tmp.
  void touch() const;
  bool was_removed() const;

  // Whoever inherits these keeps the posting alive, and the folder safe from systemd's clean-ups.
  std::vector<int> fds() const { return {file_.get(), folder_.get()}; }

 private:
  friend class LeaseFolder;

  Path path_;
  std::string text_;
  Fd folder_;
  Fd file_;
};

struct PostedText {
  std::string name;
  uid_t owner = 0;
  Seconds untouched_for{};
  std::string text;
};

// The local folder of lock files that all users share. Anything in it may have been put there by
// someone else, so no call follows a link, blocks on a FIFO or reads without a limit.
class LeaseFolder {
 public:
  // INSPAN_LEASE_DIR, or /tmp/inspan.
  static Path default_path(const Environment& environment);
  // Where leases under the posting `name` are kept. It goes when the posting does.
  static std::string subfolder_of(std::string_view name);

  static std::string lock_name(std::string_view uuid);

  // Creates the folder, open to all users, if it is not there.
  explicit LeaseFolder(Path path);
  const Path& path() const { return path_; }

  // The subfolder "KIND-UID", which only that user writes to. Absent if it is missing, or is not
  // that user's.
  std::optional<LeaseFolder> part_of(std::string_view kind, uid_t user) const;
  // Creates ours if need be. Throws if someone else has taken its name.
  LeaseFolder own_part(std::string_view kind) const;
  // Those who may have one.
  std::vector<uid_t> users_with(std::string_view kind) const;

  // Whether someone has the device alone. Throws if its lock file cannot be used.
  bool is_held(std::string_view uuid) const;
  // Empty if someone else has the lock, or is looking at it just now. Several can hold it `shared`.
  Fd try_hold(std::string_view uuid, bool shared = false) const;

  LockedRecord post(const std::string& name, std::string_view text) const;
  // Posts a record again that was removed from this folder.
  void restore(LockedRecord& record) const;
  // Absent unless it is alive. Removes a dead one if it may.
  std::optional<PostedText> locked_record(const std::string& name) const;
  // The same for all whose names start with `prefix`.
  std::vector<PostedText> locked_records(std::string_view prefix) const;

  // For files that count without a lock. Absent unless it is a plain file within the limit.
  std::optional<std::string> read(const std::string& name, Bytes limit) const;
  // Creates it if need be, for all to read. `flags` are those of open(2).
  Fd open_to_write(const std::string& name, int flags) const;

 private:
  LeaseFolder(Path path, Fd folder) : path_(std::move(path)), folder_(std::move(folder)) {}
  void create_and_open();
  Fd open_entry(const std::string& name) const;
  Fd create_entry(const std::string& name, int access, mode_t mode) const;

  Path path_;
  Fd folder_;
};

// Repeats `work` for a moment if it throws, as it may while a cleaner removes the folder. It has to
// open the folder anew each time.
template <typename Work>
auto despite_cleaner(Work work) {
  for (int attempt = 1;; ++attempt) {
    try {
      return work();
    } catch (const Error&) {
      if (attempt == 6) throw;
      std::this_thread::sleep_for(attempt * 2ms);
    }
  }
}

// Whether `path` still leads to `file`. A lock file that was removed and made anew would have two
// holders.
bool is_linked(const Path& path, const Fd& file);

}  // namespace inspan

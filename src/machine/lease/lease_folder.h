#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// A file in the lease folder that counts for as long as its lock is held.
class LockedRecord {
 public:
  LockedRecord() = default;
  LockedRecord(Fd folder, std::string name, Fd file);
  LockedRecord(LockedRecord&&) = default;
  LockedRecord& operator=(LockedRecord&&) = delete;
  ~LockedRecord();

  // Shows that its holder is awake.
  void touch() const;

  // Whoever inherits these keeps the posting alive, and the folder safe from /tmp clean-ups.
  std::vector<int> fds() const { return {file_.get(), folder_.get()}; }

 private:
  Fd folder_;
  std::string name_;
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

  // Creates the folder, open to all users, if it is not there.
  explicit LeaseFolder(Path path);

  // Throws if the device's lock file cannot be used.
  bool is_held(std::string_view uuid) const;
  // Empty if someone else has the lock, or is looking at it just now.
  Fd try_hold(std::string_view uuid) const;

  LockedRecord post(const std::string& name, std::string_view text) const;
  // The live records whose names start with `prefix`. Removes the dead ones that it may.
  std::vector<PostedText> locked_records(std::string_view prefix) const;

 private:
  Fd open_entry(const std::string& name) const;
  Fd create_entry(const std::string& name, int access) const;

  Path path_;
  Fd folder_;
};

}  // namespace inspan

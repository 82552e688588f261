#include "machine/lease/lease_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/os/file_lock.h"

namespace inspan {
namespace {

// A touch puts these where its time has nanoseconds, since the wall clock may be stepped.
std::int64_t steady_seconds() {
  return Clock::now().time_since_epoch() / 1s % 1'000'000'000;
}

// Release 0.1.0 and some file systems give only the wall clock's time.
Seconds time_since_touch(const timespec& touched) {
  const std::int64_t by_wall = WallClock::to_time_t(WallClock::now()) - touched.tv_sec;
  return 1s * std::min(std::abs(by_wall), std::abs(steady_seconds() - touched.tv_nsec));
}

constexpr std::size_t largest_posting = 64 * kibibyte;

// A mode has to be right from the moment that a file is visible, so chmod would come too late.
class WithoutUmask {
 public:
  WithoutUmask() : previous_(umask(0)) {}
  WithoutUmask(const WithoutUmask&) = delete;
  WithoutUmask& operator=(const WithoutUmask&) = delete;
  ~WithoutUmask() { umask(previous_); }

 private:
  mode_t previous_;
};

std::string lock_name(std::string_view uuid) {
  std::string name(uuid);
  for (char& c : name) {
    if (!is_letter(c) && !is_digit(c)) c = '-';
  }
  return name + ".lock";
}

// Whether `name` still leads to `file`. One that was unlinked and made anew would have two holders.
bool is_linked(const Fd& folder, const std::string& name, const Fd& file) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 &&
         fstatat(folder.get(), name.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         opened.st_ino == named.st_ino;
}

void remove_posting(const Fd& folder, const std::string& name) {
  const std::string subfolder = LeaseFolder::subfolder_of(name);
  struct stat status{};
  if (fstatat(folder.get(), subfolder.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      status.st_uid == geteuid()) {
    std::error_code ignored;
    std::filesystem::remove_all(fmt::format("/proc/self/fd/{}/{}", folder.get(), subfolder),
                                ignored);
  }
  unlinkat(folder.get(), name.c_str(), 0);
}

}  // namespace

LockedRecord::LockedRecord(Fd folder, std::string name, Fd file)
    : folder_(std::move(folder)), name_(std::move(name)), file_(std::move(file)) {}

LockedRecord::~LockedRecord() {
  if (file_) remove_posting(folder_, name_);
}

void LockedRecord::touch() const {
  const timespec now{.tv_sec = WallClock::to_time_t(WallClock::now()), .tv_nsec = steady_seconds()};
  futimens(file_.get(), std::array{now, now}.data());
}

Path LeaseFolder::default_path(const Environment& environment) {
  const auto chosen = lookup(environment, "INSPAN_LEASE_DIR").value_or("");
  return chosen.empty() ? "/tmp/inspan" : std::filesystem::absolute(chosen);
}

std::string LeaseFolder::subfolder_of(std::string_view name) {
  return fmt::format("{}.d", name);
}

LeaseFolder::LeaseFolder(Path path) : path_(std::move(path)) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  struct stat status{};
  if (lstat(path_.c_str(), &status) != 0) {
    make_folders(path_.parent_path());
    const WithoutUmask shared;
    if (mkdir(path_.c_str(), 01777) != 0 && errno != EEXIST) {
      throw_errno("create the lease folder " + path_.string());
    }
  } else if (S_ISLNK(status.st_mode) && status.st_uid != 0 && status.st_uid != geteuid()) {
    throw Error("the lease folder {} is another user's symbolic link; have it removed",
                path_.string());
  }
  folder_ = Fd(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) throw_errno("open the lease folder " + path_.string());
}

Fd LeaseFolder::open_entry(const std::string& name) const {
  // Reading is enough for flock, so a file serves every user, whoever made it.
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  return Fd(openat(folder_.get(), name.c_str(), flags));
}

Fd LeaseFolder::create_entry(const std::string& name, int access) const {
  const WithoutUmask shared;
  Fd file(openat(folder_.get(), name.c_str(), access | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (file || errno == EEXIST) return file;
  const bool denied = errno == EACCES;
  throw Error("cannot write to the lease folder {}: {}{}", path_.string(), errno_text(),
              denied ? "; its owner can share it with chmod 1777" : "");
}

bool LeaseFolder::is_held(std::string_view uuid) const {
  const std::string name = lock_name(uuid);
  const Fd file = open_entry(name);
  if (file) return is_locked(file);
  if (errno == ENOENT) return false;
  throw Error("its lock file {} cannot be used: {}", (path_ / name).string(),
              errno == ELOOP ? "it is a symbolic link" : errno_text());
}

Fd LeaseFolder::try_hold(std::string_view uuid) const {
  const std::string name = lock_name(uuid);
  // With fs.protected_regular, O_CREAT fails on another user's file, so try without it first.
  Fd file = open_entry(name);
  if (!file) file = create_entry(name, O_RDONLY);
  if (file && try_lock(file) && is_linked(folder_, name, file)) return file;
  return {};
}

LockedRecord LeaseFolder::post(const std::string& name, std::string_view text) const {
  for (int attempt = 0; attempt < 100; ++attempt) {
    // Opened for writing so that its last close, however that comes, is an inotify event.
    Fd file = create_entry(name, O_RDWR);
    // Until it is locked, a reader takes it for dead and may remove it.
    if (file && try_lock(file) && is_linked(folder_, name, file)) {
      // The lock is what counts. On a full disk, others only miss the details.
      write_all(file.get(), text);
      Fd folder(openat(folder_.get(), ".", O_RDONLY | O_CLOEXEC));
      // systemd-tmpfiles leaves a locked folder alone.
      flock(folder.get(), LOCK_SH | LOCK_NB);
      return {std::move(folder), name, std::move(file)};
    }
    unlinkat(folder_.get(), name.c_str(), 0);
    std::this_thread::sleep_for(1ms);
  }
  throw Error("cannot create {}: something keeps locking or removing it", (path_ / name).string());
}

std::vector<PostedText> LeaseFolder::locked_records(std::string_view prefix) const {
  std::vector<PostedText> live;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    const Fd file = open_entry(name);
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (!is_locked(file)) {
      if (is_linked(folder_, name, file)) remove_posting(folder_, name);
    } else if (auto text = read_all(file.get(), largest_posting)) {
      live.push_back({.name = name,
                      .owner = status.st_uid,
                      .untouched_for = time_since_touch(status.st_mtim),
                      .text = std::move(*text)});
    }
  }
  return live;
}

}  // namespace inspan

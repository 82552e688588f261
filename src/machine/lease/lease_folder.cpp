#include "machine/lease/lease_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/numbers.h"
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

bool is_linked(const Path& path, const Fd& file) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

LockedRecord::~LockedRecord() {
  if (file_) remove_posting(folder_, path_.filename());
}

bool LockedRecord::was_removed() const {
  return file_ && !is_linked(path_, file_);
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

std::string LeaseFolder::lock_name(std::string_view uuid) {
  std::string name(uuid);
  for (char& c : name) {
    if (!is_letter(c) && !is_digit(c)) c = '-';
  }
  return name + ".lock";
}

LeaseFolder::LeaseFolder(Path path) : path_(std::move(path)) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  despite_cleaner([&] { create_and_open(); });
}

void LeaseFolder::create_and_open() {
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

std::optional<LeaseFolder> LeaseFolder::part_of(std::string_view kind, uid_t user) const {
  const std::string name = fmt::format("{}-{}", kind, user);
  Fd part = open_entry(name);
  struct stat status{};
  if (fstat(part.get(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != user)
    return std::nullopt;
  return LeaseFolder(path_ / name, std::move(part));
}

LeaseFolder LeaseFolder::own_part(std::string_view kind) const {
  if (auto part = part_of(kind, geteuid())) return std::move(*part);
  const std::string name = fmt::format("{}-{}", kind, geteuid());
  const WithoutUmask shared;
  mkdirat(folder_.get(), name.c_str(), 0755);
  if (auto part = part_of(kind, geteuid())) return std::move(*part);
  throw Error("cannot create {}, or it is not yours", (path_ / name).string());
}

std::vector<uid_t> LeaseFolder::users_with(std::string_view kind) const {
  std::set<uid_t> users;
  for (const auto& name : entry_names(path_, fmt::format("{}-", kind))) {
    if (const auto user = parse_integer(name.substr(kind.size() + 1)))
      users.insert(static_cast<uid_t>(*user));
  }
  return {users.begin(), users.end()};
}

Fd LeaseFolder::open_entry(const std::string& name) const {
  // Reading is enough for flock, so a file serves every user, whoever made it.
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  return Fd(openat(folder_.get(), name.c_str(), flags));
}

Fd LeaseFolder::create_entry(const std::string& name, int access, mode_t mode) const {
  const WithoutUmask shared;
  Fd file(openat(folder_.get(), name.c_str(), access | O_CREAT | O_EXCL | O_CLOEXEC, mode));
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

Fd LeaseFolder::try_hold(std::string_view uuid, bool shared) const {
  const std::string name = lock_name(uuid);
  // With fs.protected_regular, O_CREAT fails on another user's file, so try without it first.
  Fd file = open_entry(name);
  // Only those who may write to a file can set its time.
  if (!file) file = create_entry(name, O_RDONLY, 0666);
  if (!file) file = open_entry(name);
  const auto lock = shared ? try_lock_shared : try_lock;
  if (file && lock(file) && is_linked(path_ / name, file)) return file;
  return {};
}

LockedRecord LeaseFolder::post(const std::string& name, std::string_view text) const {
  LockedRecord record;
  record.path_ = path_ / name;
  record.text_ = text;
  restore(record);
  return record;
}

void LeaseFolder::restore(LockedRecord& record) const {
  const std::string name = record.path_.filename();
  for (int attempt = 0; attempt < 100; ++attempt) {
    // Opened for writing so that its last close, however that comes, is an inotify event.
    Fd file = create_entry(name, O_RDWR, 0644);
    // Until it is locked, a reader takes it for dead and may remove it.
    if (file && try_lock(file) && is_linked(record.path_, file)) {
      // The lock is what counts. On a full disk, others only miss the details.
      write_all(file.get(), record.text_);
      record.file_ = std::move(file);
      record.folder_ = Fd(openat(folder_.get(), ".", O_RDONLY | O_CLOEXEC));
      // systemd-tmpfiles leaves a locked folder alone.
      flock(record.folder_.get(), LOCK_SH | LOCK_NB);
      return;
    }
    unlinkat(folder_.get(), name.c_str(), 0);
    std::this_thread::sleep_for(1ms);
  }
  throw Error("cannot create {}: something keeps locking or removing it", record.path_.string());
}

std::optional<PostedText> LeaseFolder::locked_record(const std::string& name) const {
  const Fd file = open_entry(name);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (!is_locked(file)) {
    if (is_linked(path_ / name, file)) remove_posting(folder_, name);
    return std::nullopt;
  }
  auto text = read_all(file.get(), largest_posting);
  if (!text) return std::nullopt;
  return PostedText{.name = name,
                    .owner = status.st_uid,
                    .untouched_for = time_since_touch(status.st_mtim),
                    .text = std::move(*text)};
}

std::vector<PostedText> LeaseFolder::locked_records(std::string_view prefix) const {
  std::vector<PostedText> live;
  for (const auto& name : entry_names(path_, prefix)) {
    if (auto posted = locked_record(name)) live.push_back(std::move(*posted));
  }
  return live;
}

std::optional<std::string> LeaseFolder::read(const std::string& name, Bytes limit) const {
  const Fd file = open_entry(name);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      std::cmp_greater(status.st_size, limit)) {
    return std::nullopt;
  }
  return read_all(file.get(), limit);
}

Fd LeaseFolder::open_to_write(const std::string& name, int flags) const {
  const WithoutUmask shared;
  flags |= O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  return Fd(openat(folder_.get(), name.c_str(), flags, 0644));
}

}  // namespace inspan

#include "jobs/doctor/host_checks.h"

#include <utility>

#include <fmt/format.h>

#include "base/text.h"

namespace inspan {
namespace {

using enum Check::Status;

bool is_private_to_us(const LeaseFolderFacts& facts, const Mount& mount) {
  if (contains(mount.type, "overlay") || contains(mount.root, "systemd-private")) return true;
  // A container shares what is bound into it, but not its root or a tmpfs of its own.
  if (facts.in_container) {
    return mount.path == "/" ? mount.root != "/" || mount.type == "zfs"
                             : mount.is_in_memory() && mount.root == "/";
  }
  // Slurm and PAM can give each job or login a /tmp of its own.
  const Mount hosts = facts.hosts_mount.value_or(mount);
  return mount.path != facts.folder.path &&
         (hosts.device != mount.device || hosts.root != mount.root);
}

}  // namespace

Check check_shared_memory(const FolderFacts& shm, std::size_t gpus) {
  const std::string name = "shared-memory";
  const std::string grow =
      "start the container with --shm-size=16g or --ipc=host; on a host, mount -o remount,size=50% "
      "/dev/shm";
  if (!shm.error.empty()) return {name, fail, "/dev/shm cannot be used: " + shm.error, grow};
  const std::string detail =
      fmt::format("/dev/shm has {} free of {}", format_bytes(shm.free), format_bytes(shm.size));
  const Bytes wanted = std::max<Bytes>(gpus, 1) * gibibyte;
  if (shm.free >= wanted) return {name, ok, detail};
  return {name, shm.free < 256 * mebibyte ? fail : warn,
          detail + "; loader workers and NCCL pass tensors through it, and die when it fills",
          shm.size >= wanted ? "remove what ended jobs have left in /dev/shm" : grow};
}

Check check_open_files(std::uint64_t soft, std::uint64_t hard) {
  constexpr std::uint64_t wanted = 4096;
  const std::string name = "open-files";
  const std::string detail = fmt::format("a process may open {} files", soft);
  if (soft >= wanted) return {name, ok, detail};
  return {
      name, warn, detail + "; a loader takes one for each tensor in flight",
      hard >= wanted
          ? fmt::format("put ulimit -n {} in your shell's start-up file",
                        std::min<std::uint64_t>(hard, 65'536))
          : fmt::format("the hard limit is {}: have nofile raised in /etc/security/limits.conf, or "
                        "pass --ulimit nofile=65536 to the container",
                        hard)};
}

Check check_cores(const CoreFacts& facts) {
  const std::string name = "cores";
  std::string detail =
      fmt::format("{} of {} can be used", facts.usable, count_of(facts.on_machine, "core"));
  if (facts.gpus > 0) detail += ", for " + count_of(facts.gpus, "GPU");
  const std::size_t share =
      std::max<std::size_t>(facts.usable / std::max<std::size_t>(facts.gpus, 1), 1);
  if (facts.omp_threads && std::cmp_greater(*facts.omp_threads, share)) {
    return {
        name, warn,
        fmt::format("{}, but OMP_NUM_THREADS={} lets each rank start more threads than its share",
                    detail, *facts.omp_threads),
        fmt::format("unset OMP_NUM_THREADS, so that Inspan chooses, or set it to {} at most",
                    share)};
  }
  if (facts.usable >= 2 * std::max<std::size_t>(facts.gpus, 1)) return {name, ok, detail};
  return {name, warn, detail + "; that leaves none for loader workers",
          facts.usable < facts.on_machine
              ? "ask for more: --cpus-per-task under Slurm, --cpus for a container, or drop taskset"
              : "prepare the data ahead of time, so that loading is cheap"};
}

Check check_lease_folder(const LeaseFolderFacts& facts) {
  const std::string name = "lease-folder";
  const FolderFacts& folder = facts.folder;
  const std::string move =
      "have every user set INSPAN_LEASE_DIR to one local folder with mode 1777, or unset it for "
      "/tmp/inspan";
  if (!folder.error.empty())
    return {name, fail, fmt::format("{} cannot be used: {}", folder.path, folder.error),
            fmt::format("have its owner run chmod 1777 {}; or {}", folder.path, move)};
  const Mount mount = folder.mount.value_or(Mount());
  if (mount.is_remote()) {
    return {name, fail,
            fmt::format("{} is on {}, where locks are slow to free and waiters are not woken",
                        folder.path, mount.describe()),
            move};
  }
  if ((facts.mode & 0777) != 0777) {
    return {name, warn,
            fmt::format("{} has mode {:o}, so other users cannot lease through it", folder.path,
                        facts.mode & 07777),
            "chmod 1777 " + folder.path};
  }
  if (is_private_to_us(facts, mount)) {
    return {
        name, warn,
        fmt::format(
            "{} is private to this container or login, so jobs outside it do not see its leases",
            folder.path),
        "bind the host's folder, as with docker run -v /tmp/inspan:/tmp/inspan; or " + move};
  }
  if (!facts.closed_parent.empty()) {
    return {name, warn,
            fmt::format("{} is inside {}, which other users cannot enter", folder.path,
                        facts.closed_parent),
            move};
  }
  return {name, ok,
          folder.path + " is local, and open to all users" +
              (facts.is_chosen ? "; they must all set INSPAN_LEASE_DIR to it" : "")};
}

Check check_working_folder(const FolderFacts& folder) {
  const std::string name = "working-folder";
  if (!folder.error.empty()) {
    return {name, warn, fmt::format("{} cannot be written: {}", folder.path, folder.error),
            "work in a folder of your own, since studies and checkpoints go there"};
  }
  const Mount mount = folder.mount.value_or(Mount());
  const std::string detail =
      fmt::format("{} is on {}, with {} free", folder.path,
                  folder.mount ? mount.describe() : "an unknown mount", format_bytes(folder.free));
  if (mount.is_remote()) {
    return {name, warn, detail + "; small files load slowly from a network file system",
            "copy the data to a local disk, and keep only code and results here"};
  }
  if (mount.is_in_memory() || contains(mount.type, "overlay")) {
    return {name, warn,
            detail + (mount.is_in_memory() ? "; it is lost at a reboot"
                                           : "; it is lost with the container"),
            "work on a disk or a mounted volume"};
  }
  if (folder.free < gibibyte)
    return {name, warn, detail + "; a checkpoint may not fit",
            "free some space, or work elsewhere"};
  return {name, ok, detail};
}

}  // namespace inspan

#include "machine/os/host.h"

#include <netdb.h>
#include <pwd.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "machine/os/fd.h"

namespace inspan {

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::string boot_id() {
  return std::string(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("")));
}

std::string user_name(uid_t user) {
  // Each lookup may ask a directory server, and a live screen asks every second.
  static std::mutex mutex;
  static std::map<uid_t, std::string> known;
  const std::scoped_lock lock(mutex);
  std::string& name = known[user];
  if (!name.empty()) return name;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  return name = found != nullptr ? found->pw_name : std::to_string(user);
}

Path home_folder(const Environment& environment) {
  Path home = lookup(environment, "HOME").value_or("");
  if (home.is_absolute()) return home;
  const passwd* entry = getpwuid(geteuid());
  return entry != nullptr ? entry->pw_dir : "/";
}

bool is_this_host(const std::string& address) {
  addrinfo* found = nullptr;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  if (const int code = getaddrinfo(address.c_str(), nullptr, &hints, &found)) {
    throw Error("cannot find the host {}: {}", address, gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(found, freeaddrinfo);
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    // Only an address of our own can be bound.
    const Fd probe(socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (probe && bind(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0) return true;
  }
  return false;
}

std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (TEMP_FAILURE_RETRY(getrandom(&bits, sizeof bits, 0)) < 0) throw_errno("get random bytes");
  return bits;
}

std::string random_id() {
  return fmt::format("{:016x}", random_bits());
}

}  // namespace inspan

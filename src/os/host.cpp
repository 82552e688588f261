#include "os/host.h"

#include <pwd.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "os/fd.h"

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
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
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

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

std::string host_name();

// The same in every container on one running kernel. Empty if it cannot be read.
std::string boot_id();

// The number itself for a user with no name.
std::string user_name(uid_t user);

// HOME, or else the user's entry in the password database.
Path home_folder(const Environment& environment);

// Whether a name or address is one of this host's own.
bool is_this_host(const std::string& address);

std::uint64_t random_bits();

// Sixteen random hexadecimal digits.
std::string random_id();

}  // namespace inspan

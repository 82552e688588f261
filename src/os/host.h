#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace inspan {

std::string host_name();

// The same in every container on one running kernel. Empty if it cannot be read.
std::string boot_id();

// The number itself for a user with no name.
std::string user_name(uid_t user);

std::uint64_t random_bits();

// Sixteen random hexadecimal digits.
std::string random_id();

}  // namespace inspan

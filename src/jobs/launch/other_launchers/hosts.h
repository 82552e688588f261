#pragma once

#include <optional>
#include <string_view>

#include "base/file.h"

// The machines that mpirun, Horovod or DeepSpeed is told to use.
namespace inspan {

struct Hosts {
  bool has_this_one = false;
  bool has_others = false;
  std::optional<std::size_t> slots_here;  // absent unless they are stated
};

bool is_this_machine(std::string_view name);

// For a list such as "localhost:2,node1:4".
Hosts parse_host_list(std::string_view list);

// For lines such as "node1 slots=4" or "node1:4". A file that is missing names no host. A pipe is
// left unread, since it can be read only once, and is taken to name other hosts.
Hosts read_hostfile(const Path& file);

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.h"

namespace inspan {

struct Pipe {
  Fd read;
  Fd write;
};

// The read end does not block. Both ends close on exec.
Pipe make_pipe();

// Two ends that keep messages apart, and close on exec.
std::pair<Fd, Fd> make_socket_pair();

// The next message on one of those: empty if none is there yet, absent once the peer has gone.
std::optional<std::string> receive_message(int socket);

// A file in no folder, ready to be read from its start. `label` shows in /proc/PID/fd.
Fd memory_file(std::string_view bytes, const char* label = "inspan");

// Closes on exec. Throws on failure.
Fd open_file(const Path& path, int flags);

void make_folders(const Path& path);

// Links what lies beside `file` to the same place beside `copy`, as far as it can, and up to a
// limit.
void link_neighbours(const Path& file, const Path& copy);

// Absent on failure, or if there are more than `limit` bytes.
std::optional<std::string> read_file(const Path& path, std::size_t limit = 64U << 20U);

// The entries of a folder whose names start with `prefix`, in no order.
std::vector<std::string> entry_names(const Path& folder, std::string_view prefix = "");

// The entries of a folder whose names are numbers, in rising order.
std::vector<int> numbered_entries(const Path& folder);

// Raises the soft limit on open files to `wanted` if it is lower, as far as the hard limit allows.
// Returns the limit.
std::size_t raise_open_file_limit(std::size_t wanted);

// Opens /dev/null on whichever of the standard streams is closed, so that no lock or database
// lands there.
void reserve_standard_streams();

}  // namespace inspan

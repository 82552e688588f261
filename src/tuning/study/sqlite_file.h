#pragma once

#include <cstdint>

#include "machine/os/fd.h"

struct sqlite3;

// The file under an SQLite connection. It is reached through SQLite's own descriptor, because
// closing another one would drop this process's locks on it.
namespace inspan {

// Whether its name now stands for another file, or for none.
bool has_file_moved(sqlite3* connection);

// Two counts in the file's header, which no commit lowers.
struct FileCounts {
  std::uint32_t commits = 0;
  std::uint32_t schemas = 0;
};
FileCounts read_file_counts(sqlite3* connection);

// Between transactions: copies the file to `path`, unless something has that name or the file can
// no longer be read. Throws StorageUnavailable while it is being written, or the disk is full.
void put_file_back(sqlite3* connection, const Path& path);

}  // namespace inspan

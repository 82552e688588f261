#include "tuning/study/sqlite_file.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>

#include <sqlite3.h>

#include "machine/os/host.h"
#include "tuning/study/database.h"

namespace inspan {
namespace {

sqlite3_file* file_of(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file;
}

// False if `from` cannot be read.
bool copy_bytes(sqlite3_file* from, const Path& to) {
  sqlite3_int64 size = 0;
  if (from->pMethods->xFileSize(from, &size) != SQLITE_OK) return false;
  make_folders(to.parent_path());
  const Fd copy = open_file(to, O_WRONLY | O_CREAT | O_EXCL);
  std::string piece;
  for (sqlite3_int64 at = 0; at < size; at += std::ssize(piece)) {
    piece.resize(std::min<sqlite3_int64>(size - at, 65536));
    if (from->pMethods->xRead(from, piece.data(), static_cast<int>(piece.size()), at) != SQLITE_OK)
      return false;
    if (!write_all(copy.get(), piece)) throw_errno("write " + to.string());
  }
  if (fsync(copy.get()) != 0) throw_errno("write " + to.string());
  return true;
}

}  // namespace

bool has_file_moved(sqlite3* connection) {
  int has_moved = 0;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  return has_moved != 0;
}

FileCounts read_file_counts(sqlite3* connection) {
  // Past the end of a file, SQLite reads zeros.
  std::array<std::uint32_t, 11> header{};
  sqlite3_file* file = file_of(connection);
  file->pMethods->xRead(file, header.data(), sizeof header, 0);
  return {.commits = ntohl(header[6]), .schemas = ntohl(header[10])};
}

void put_file_back(sqlite3* connection, const Path& path) {
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) return;
  // Not by a query: the journal beside the name may be another worker's, for a copy that it made.
  sqlite3_file* file = file_of(connection);
  if (file->pMethods->xLock(file, SQLITE_LOCK_SHARED) == SQLITE_BUSY)
    throw StorageUnavailable("{} was moved or deleted while another worker wrote it",
                             path.string());
  const Path copy = path.string() + "." + random_id();
  std::string failure;
  try {
    // Unlike a rename, a link never replaces another worker's copy.
    std::error_code taken;
    if (copy_bytes(file, copy)) std::filesystem::create_hard_link(copy, path, taken);
  } catch (const Error& error) {
    failure = error.what();
  }
  unlink(copy.c_str());
  file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
  if (!failure.empty())
    throw StorageUnavailable("{} was moved or deleted, and we {}", path.string(), failure);
}

}  // namespace inspan

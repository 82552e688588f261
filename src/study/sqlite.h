#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "os/fd.h"

struct sqlite3;
struct sqlite3_stmt;

namespace inspan {

// The database cannot be written just now, but may be later: it is locked, or its disk is full or
// failing.
class StorageUnavailable : public Error {
 public:
  using Error::Error;
};

using SqlValue = std::variant<std::nullptr_t, std::int64_t, double, std::string>;

class SqlRow {
 public:
  explicit SqlRow(std::vector<SqlValue> values) : values_(std::move(values)) {}

  // NULL reads as 0, NaN and "".
  std::int64_t integer(std::size_t column) const;
  double real(std::size_t column) const;
  std::string text(std::size_t column) const;

 private:
  std::vector<SqlValue> values_;
};

// One SQLite connection. It keeps a rollback journal and syncs every commit, because a write-ahead
// log is unsafe once a second machine reaches the file over NFS.
class Database {
 public:
  // Told how long another client has kept us waiting. Returns whether to wait on.
  using Patience = std::function<bool(Clock::duration)>;

  Database(Path path, Patience patience);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const Path& path() const { return path_; }

  // `sql` must be a literal: its prepared form is kept. Values are only ever bound.
  std::vector<SqlRow> query(std::string_view sql, const std::vector<SqlValue>& values = {});
  void execute_script(const char* sql);
  std::int64_t last_inserted_id() const;

  // Runs `work` with the write lock held from the start, and commits unless it throws.
  void transaction(const std::function<void()>& work);

 private:
  [[noreturn]] void fail(int code) const;
  static int on_busy(void* self, int attempts);

  Path path_;
  Patience patience_;
  Instant busy_since_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string_view, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace inspan

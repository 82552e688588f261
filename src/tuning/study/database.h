#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "tuning/study/location.h"

namespace inspan {

// The database cannot be written just now, but may be later: it is locked or out of reach, or its
// disk is full or failing. If a server was lost during a commit, that may still have happened.
class StorageUnavailable : public Error {
 public:
  using Error::Error;
};

// The database's file is no longer the one that we last wrote, and may lack some of that. The next
// transaction is on whatever has its name now.
class StorageReplaced : public StorageUnavailable {
 public:
  using StorageUnavailable::StorageUnavailable;
};

// A list goes where the SQL says "IN ?".
using Ids = std::vector<std::int64_t>;
using SqlValue = std::variant<std::nullptr_t, std::int64_t, double, std::string, Ids>;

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

enum class Access : std::uint8_t { read, write };

// One connection. It is used only inside `transaction` or `snapshot`.
class Database {
 public:
  // Told how long the database has kept us waiting. Returns whether to wait on.
  using Patience = std::function<bool(Clock::duration)>;
  using Work = std::function<void()>;

  Database(Location location, Patience patience)
      : location_(std::move(location)), patience_(std::move(patience)) {}
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  virtual ~Database() = default;

  const Location& location() const { return location_; }

  // `sql` must be a literal, with "?" for each value: values are only ever bound.
  virtual std::vector<SqlRow> query(std::string_view sql, const std::vector<SqlValue>& values) = 0;
  std::vector<SqlRow> query(std::string_view sql) { return query(sql, {}); }
  virtual void execute_script(const std::string& sql) = 0;

  // Runs `work` while no other transaction on `study` does, and commits unless it throws. Those
  // without a study exclude each other.
  void transaction(std::optional<std::int64_t> study, const Work& work);
  // Runs `work`, which only reads, on one state of the database.
  void snapshot(const Work& work);
  // Repeats `attempt` while a server is unavailable or a file replaced, and patience lasts.
  void insist(const Work& attempt) const;

 protected:
  virtual void begin(Access access, std::optional<std::int64_t> study) = 0;
  virtual void commit() { query("COMMIT"); }
  virtual void roll_back() noexcept = 0;
  bool is_patient(Clock::duration waited) const { return patience_(waited); }
  void set_file(Path file) { location_.file = std::move(file); }

 private:
  void run(Access access, std::optional<std::int64_t> study, const Work& work);

  Location location_;
  Patience patience_;
};

// For reading, it creates and changes nothing.
std::unique_ptr<Database> open_database(const Location& location, Access access,
                                        Database::Patience patience);

}  // namespace inspan

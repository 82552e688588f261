#include "tuning/study/sqlite.h"

#include <map>
#include <thread>

#include <fmt/ranges.h>
#include <sqlite3.h>

#include "base/text.h"
#include "machine/os/host.h"
#include "tuning/study/sqlite_file.h"

namespace inspan {
namespace {

int bind_value(sqlite3_stmt* statement, int position, const SqlValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, position, *integer);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, position, *real);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, position, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* ids = std::get_if<Ids>(&value)) {
    const std::string list = fmt::format("[{}]", fmt::join(*ids, ","));
    return sqlite3_bind_text(statement, position, list.c_str(), -1, SQLITE_TRANSIENT);
  }
  return sqlite3_bind_null(statement, position);
}

SqlValue read_column(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
      return nullptr;
    case SQLITE_INTEGER:
      return std::int64_t{sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement, column);
    default:
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      return std::string(text, text + sqlite3_column_bytes(statement, column));
  }
}

class Sqlite : public Database {
 public:
  Sqlite(const Location& location, Access access, Patience patience);
  ~Sqlite() override;

  std::vector<SqlRow> query(std::string_view sql, const std::vector<SqlValue>& values) override;
  void execute_script(const std::string& sql) override {
    if (const int code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr))
      fail(code);
  }

  void switch_to(Path file) {
    set_file(std::move(file));
    is_connected_ = false;
  }
  const Path& former_copy() const { return former_copy_; }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void connect();
  void follow_name();
  void begin(Access access, std::optional<std::int64_t> study) override;
  void commit() override;
  void roll_back() noexcept override {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }

  [[noreturn]] void fail(int code) const;
  static int on_busy(void* self, int attempts);

  Access access_;
  Path former_copy_ = std::filesystem::absolute(location().file).concat(".former-" + random_id());
  bool is_connected_ = false;
  bool has_committed_ = false;
  std::optional<FileCounts> counts_;  // after our last commit to this file
  bool keeps_journal_ = false;
  Instant busy_since_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  std::map<std::string_view, Statement> statements_;
};

Sqlite::Sqlite(const Location& location, Access access, Patience patience)
    : Database(location, std::move(patience)), access_(access) {
  connect();
}

void Sqlite::connect() {
  statements_.clear();
  counts_.reset();
  keeps_journal_ = false;
  sqlite3* connection = nullptr;
  // Even a reader may have to roll back what a killed writer left.
  const int flags = SQLITE_OPEN_READWRITE | (access_ == Access::write ? SQLITE_OPEN_CREATE : 0);
  const int code = sqlite3_open_v2(std::filesystem::absolute(location().file).c_str(), &connection,
                                   flags, nullptr);
  connection_.reset(connection);
  if (code != SQLITE_OK) fail(code);
  sqlite3_busy_handler(connection, on_busy, this);
  is_connected_ = access_ == Access::read;
  if (is_connected_) return;
  Sqlite::execute_script("PRAGMA synchronous = FULL");
  // A journal that stays is overwritten in place, so syncing it costs the file system no commit of
  // its own. A database that someone has switched to WAL on purpose is left so.
  keeps_journal_ = Sqlite::query("PRAGMA journal_mode", {}).front().text(0) != "wal";
  if (keeps_journal_)
    Sqlite::execute_script("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 4000000");
  is_connected_ = true;
}

void Sqlite::follow_name() {
  std::error_code ignored;
  const bool is_gone = !std::filesystem::exists(location().file, ignored);
  try {
    put_file_back(connection_.get(),
                  is_gone ? std::filesystem::absolute(location().file) : former_copy_);
  } catch (const StorageUnavailable&) {
    // The copy of a replaced file is only for its learning curves, which are not worth a wait.
    if (is_gone) throw;
  }
  is_connected_ = false;
  throw StorageReplaced("the database {} was {}", location().name(),
                        is_gone ? "moved or deleted" : "replaced by another file");
}

void Sqlite::begin(Access access, std::optional<std::int64_t> /*study*/) {
  if (!is_connected_) connect();
  if (has_committed_ && has_file_moved(connection_.get())) follow_name();
  query(access == Access::write ? "BEGIN IMMEDIATE" : "BEGIN", {});
  if (!counts_) return;
  const FileCounts now = read_file_counts(connection_.get());
  if (now.commits >= counts_->commits && now.schemas == counts_->schemas) return;
  is_connected_ = false;
  throw StorageReplaced("the database {} was overwritten", location().name());
}

void Sqlite::commit() {
  query("COMMIT", {});
  has_committed_ = access_ == Access::write;
  // With a write-ahead log, the header is not kept up to date.
  if (keeps_journal_) counts_ = read_file_counts(connection_.get());
}

Sqlite::~Sqlite() {
  if (!is_connected_ || has_file_moved(connection_.get())) return;
  // Removes the journal, unless another client is using it.
  sqlite3_busy_handler(connection_.get(), nullptr, nullptr);
  if (std::error_code ignored;
      keeps_journal_ && !std::filesystem::exists(location().file.string() + "-wal", ignored)) {
    sqlite3_exec(connection_.get(), "PRAGMA journal_mode = DELETE", nullptr, nullptr, nullptr);
  }
}

int Sqlite::on_busy(void* self, int attempts) {
  auto& database = *static_cast<Sqlite*>(self);
  if (attempts == 0) database.busy_since_ = Clock::now();
  if (!database.is_patient(Clock::now() - database.busy_since_)) return 0;
  // Uneven, so that one busy worker does not keep the others out. A long wait means many waiters,
  // whose tries would take the processor from the one that has the lock.
  std::this_thread::sleep_for(1us * (random_bits() % std::min(1000 * (attempts + 1), 20000)));
  return 1;
}

void Sqlite::fail(int code) const {
  std::string message = fmt::format("cannot use the database {}: {}", location().name(),
                                    sqlite3_errmsg(connection_.get()));
  const int system_code = sqlite3_system_errno(connection_.get());
  if ((code == SQLITE_CANTOPEN || code == SQLITE_IOERR) && system_code != 0) {
    message += fmt::format(" ({})", errno_text(system_code));
  }
  const bool has_moved = sqlite3_extended_errcode(connection_.get()) == SQLITE_READONLY_DBMOVED;
  if (has_committed_ && has_moved)
    throw StorageUnavailable("the database {} was moved, replaced or deleted", location().name());
  if (has_committed_ && (code == SQLITE_NOTADB || code == SQLITE_CORRUPT)) {
    throw StorageReplaced("the database {} was overwritten or damaged ({})", location().name(),
                          sqlite3_errmsg(connection_.get()));
  }
  const bool no_space = system_code == ENOSPC || system_code == EDQUOT;
  if (code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR ||
      (code == SQLITE_CANTOPEN && (no_space || has_committed_))) {
    throw StorageUnavailable("{}", message);
  }
  throw Error("{}", message);
}

std::vector<SqlRow> Sqlite::query(std::string_view sql, const std::vector<SqlValue>& values) {
  auto& prepared = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (!prepared) {
    sqlite3_stmt* fresh = nullptr;
    const std::string text = replace_all(sql, "IN ?", "IN (SELECT value FROM json_each(?))");
    const int code = sqlite3_prepare_v2(connection_.get(), text.c_str(), -1, &fresh, nullptr);
    if (code != SQLITE_OK) fail(code);
    prepared.reset(fresh);
  }
  // A statement left in mid-step would keep its lock.
  const Statement statement(prepared.get(), sqlite3_reset);
  for (int position = 1; const auto& value : values) {
    if (const int code = bind_value(statement.get(), position++, value)) fail(code);
  }
  std::vector<SqlRow> rows;
  for (int code = 0; (code = sqlite3_step(statement.get())) != SQLITE_DONE;) {
    if (code != SQLITE_ROW) fail(code);
    std::vector<SqlValue> columns(sqlite3_column_count(statement.get()));
    for (int i = 0; auto& column : columns) column = read_column(statement.get(), i++);
    rows.emplace_back(std::move(columns));
  }
  return rows;
}

}  // namespace

std::unique_ptr<Database> open_sqlite(const Location& location, Access access,
                                      Database::Patience patience) {
  return std::make_unique<Sqlite>(location, access, std::move(patience));
}

Path former_sqlite_file(Database& database) {
  return dynamic_cast<Sqlite&>(database).former_copy();
}

void switch_sqlite_file(Database& database, Path file) {
  dynamic_cast<Sqlite&>(database).switch_to(std::move(file));
}

}  // namespace inspan

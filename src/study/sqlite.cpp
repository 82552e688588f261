#include "study/sqlite.h"

#include <cmath>
#include <thread>

#include <sqlite3.h>

#include "os/host.h"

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

}  // namespace

std::int64_t SqlRow::integer(std::size_t column) const {
  const auto* value = std::get_if<std::int64_t>(&values_[column]);
  return value != nullptr ? *value : 0;
}

double SqlRow::real(std::size_t column) const {
  if (const auto* value = std::get_if<double>(&values_[column])) return *value;
  const auto* whole = std::get_if<std::int64_t>(&values_[column]);
  return whole != nullptr ? static_cast<double>(*whole) : NAN;
}

std::string SqlRow::text(std::size_t column) const {
  const auto* value = std::get_if<std::string>(&values_[column]);
  return value != nullptr ? *value : "";
}

Database::Database(Path path, Patience patience)
    : path_(std::move(path)), patience_(std::move(patience)), connection_(nullptr, sqlite3_close) {
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(std::filesystem::absolute(path_).c_str(), &connection,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  connection_.reset(connection);
  if (code != SQLITE_OK) fail(code);
  sqlite3_busy_handler(connection, on_busy, this);
  execute_script("PRAGMA synchronous = FULL");
  // Unlike deleting the journal, truncating it is durable without a sync of the folder. A database
  // that someone has switched to WAL on purpose is left so.
  if (query("PRAGMA journal_mode").front().text(0) != "wal") {
    execute_script("PRAGMA journal_mode = TRUNCATE");
  }
}

Database::~Database() {
  // Removes the empty journal, unless another client is using it.
  sqlite3_busy_handler(connection_.get(), nullptr, nullptr);
  if (std::error_code ignored; !std::filesystem::exists(path_.string() + "-wal", ignored)) {
    sqlite3_exec(connection_.get(), "PRAGMA journal_mode = DELETE", nullptr, nullptr, nullptr);
  }
}

int Database::on_busy(void* self, int attempts) {
  auto& database = *static_cast<Database*>(self);
  if (attempts == 0) database.busy_since_ = Clock::now();
  if (!database.patience_(Clock::now() - database.busy_since_)) return 0;
  // Short and uneven, so that one busy worker does not keep the others out.
  std::this_thread::sleep_for(1us * (random_bits() % (attempts < 500 ? 3000 : 30000)));
  return 1;
}

void Database::fail(int code) const {
  std::string message = fmt::format("cannot use the database {}: {}", path_.string(),
                                    sqlite3_errmsg(connection_.get()));
  const int system_code = sqlite3_system_errno(connection_.get());
  if ((code == SQLITE_CANTOPEN || code == SQLITE_IOERR) && system_code != 0) {
    message += fmt::format(" ({})", errno_text(system_code));
  }
  const bool no_space = system_code == ENOSPC || system_code == EDQUOT;
  if (code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR ||
      (code == SQLITE_CANTOPEN && no_space)) {
    throw StorageUnavailable("{}", message);
  }
  throw Error("{}", message);
}

std::vector<SqlRow> Database::query(std::string_view sql, const std::vector<SqlValue>& values) {
  auto& prepared = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (!prepared) {
    sqlite3_stmt* fresh = nullptr;
    const int code = sqlite3_prepare_v2(connection_.get(), sql.begin(),
                                        static_cast<int>(sql.size()), &fresh, nullptr);
    if (code != SQLITE_OK) fail(code);
    prepared.reset(fresh);
  }
  // A statement left in mid-step would keep its lock.
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared.get(),
                                                                        sqlite3_reset);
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

void Database::execute_script(const char* sql) {
  if (const int code = sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr)) fail(code);
}

std::int64_t Database::last_inserted_id() const {
  return sqlite3_last_insert_rowid(connection_.get());
}

void Database::transaction(const std::function<void()>& work) {
  query("BEGIN IMMEDIATE");
  try {
    work();
    query("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace inspan

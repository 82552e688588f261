#include "tuning/study/postgres.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/ranges.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/poll_set.h"
#include "tuning/study/libpq.h"

namespace inspan {
namespace {

// After so long without an answer, the server or the way to it counts as lost.
constexpr auto longest_silence = 30s;

// Waiting for a lock must not keep us from our trials, and a worker that freezes with the lock
// must not keep it from the others. Set for each transaction, so that a connection pool can be
// used.
constexpr std::string_view session_settings =
    "SET LOCAL lock_timeout = '400ms'; SET LOCAL idle_in_transaction_session_timeout = '20s'; "
    "SET LOCAL synchronous_commit = on; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = "
    "3";

std::string with_numbered_places(std::string_view sql) {
  std::string text;
  for (int place = 0; const char c : replace_all(sql, "IN ?", "= ANY (?)")) {
    text += c == '?' ? fmt::format("${}", ++place) : std::string(1, c);
  }
  return text;
}

std::optional<std::string> to_text(const SqlValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* ids = std::get_if<Ids>(&value))
    return fmt::format("{{{}}}", fmt::join(*ids, ","));
  return std::nullopt;
}

SqlValue from_text(const char* text, Oid type) {
  constexpr std::array<Oid, 3> integers{20, 21, 23};
  constexpr std::array<Oid, 2> reals{700, 701};
  if (std::ranges::count(integers, type) > 0) return parse_integer(text).value_or(0);
  if (std::ranges::count(reals, type) > 0) return parse_real(text).value_or(NAN);
  return text;
}

// By SQLSTATE: the connection, a conflict, resources, a shutdown, the system, a lock, an idle
// transaction, and a standby that is yet to take over.
bool may_pass(std::string_view state) {
  return state.empty() || is_one_of(state.substr(0, 2), "08 40 53 57 58") ||
         is_one_of(state, "55P03 25P03 25006");
}

class Postgres : public Database {
 public:
  Postgres(const Location& location, Patience patience) : Database(location, std::move(patience)) {
    // Without its message, which would quote the URL.
    PQconninfoOption* options = pq_.parse_options(location.server.c_str(), nullptr);
    if (options == nullptr) {
      throw UsageError(
          "--storage {} is not a valid URL, or has an unknown option; a \"%\" is written %25",
          location.name());
    }
    pq_.free_options(options);
    // A server that is starting is worth waiting for. Any other refusal is most likely a typo.
    insist([&] {
      if (connect()) return;
      const std::string message = complaint(pq_.error_message(connection_.get()));
      if (pq_.ping(keys.data(), values().data(), 1) == PQPING_REJECT)
        throw StorageUnavailable("{}", message);
      if (!connect()) throw Error("{}", message);
    });
  }

  std::vector<SqlRow> query(std::string_view sql, const std::vector<SqlValue>& values) override {
    std::vector<std::optional<std::string>> texts(values.size());
    std::ranges::transform(values, texts.begin(), to_text);
    std::vector<const char*> pointers;
    for (const auto& text : texts) pointers.push_back(text ? text->c_str() : nullptr);
    const Result result = await(pq_.send_query(connection_.get(), with_numbered_places(sql).c_str(),
                                               static_cast<int>(pointers.size()), nullptr,
                                               pointers.data(), nullptr, nullptr, 0));

    std::vector<SqlRow> rows;
    for (int row = 0; row < pq_.row_count(result.get()); ++row) {
      std::vector<SqlValue> columns(pq_.column_count(result.get()));
      for (int i = 0; std::cmp_less(i, columns.size()); ++i) {
        if (pq_.is_null(result.get(), row, i) != 0) continue;
        columns[i] = from_text(pq_.value(result.get(), row, i), pq_.column_type(result.get(), i));
      }
      rows.emplace_back(std::move(columns));
    }
    return rows;
  }

  void execute_script(const std::string& sql) override {
    await(pq_.send_script(connection_.get(), sql.c_str()));
  }

 private:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  // The URL overrides those before it.
  static constexpr std::array<const char*, 7> keys{"connect_timeout",
                                                   "keepalives_idle",
                                                   "tcp_user_timeout",
                                                   "fallback_application_name",
                                                   "dbname",
                                                   "client_encoding",
                                                   nullptr};
  std::array<const char*, keys.size()> values() const {
    return {"10", "30", "30000", "inspan", location().server.c_str(), "UTF8", nullptr};
  }

  bool is_connected() const {
    return connection_ && pq_.status(connection_.get()) == CONNECTION_OK;
  }

  bool connect() {
    connection_.reset(pq_.connect(keys.data(), values().data(), 1));
    if (!is_connected()) return false;
    pq_.set_notice_processor(connection_.get(), [](void*, const char*) {}, nullptr);
    return true;
  }

  void begin(Access access, std::optional<std::int64_t> study) override {
    if (!is_connected() && !connect()) lose_connection(pq_.error_message(connection_.get()));
    if (access == Access::read) {
      return execute_script(
          fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {}", session_settings));
    }
    // Optuna also locks the study's row when it adds a trial. The other key spells "inspan".
    const std::string lock =
        study ? fmt::format("SELECT 1 FROM studies WHERE study_id = {} FOR UPDATE", *study)
              : fmt::format("SELECT pg_advisory_xact_lock({})", 0x696e7370616e);
    execute_script(
        fmt::format("BEGIN ISOLATION LEVEL READ COMMITTED; {}; {}", session_settings, lock));
  }

  void roll_back() noexcept override {
    try {
      if (is_connected()) execute_script("ROLLBACK");
    } catch (...) {
      connection_.reset();
    }
  }

  std::string complaint(std::string_view reason) const {
    return fmt::format("cannot use the database {}: {}", location().name(),
                       split(trim(reason), '\n').front());
  }

  [[noreturn]] void lose_connection(std::string_view reason) {
    const std::string message = complaint(reason);
    connection_.reset();
    throw StorageUnavailable("{}", message);
  }

  // The last result of what has just been sent.
  Result await(int was_sent) {
    PGconn* connection = connection_.get();
    if (was_sent == 0) lose_connection(pq_.error_message(connection));
    const Instant deadline = Clock::now() + longest_silence;
    Result last(nullptr, pq_.clear);
    for (;;) {
      while (pq_.is_busy(connection) != 0) {
        if (Clock::now() >= deadline) lose_connection("the server does not answer");
        PollSet events;
        events.wake_on(pq_.socket(connection));
        events.wake_at(deadline);
        events.wait();
        if (pq_.consume_input(connection) == 0) lose_connection(pq_.error_message(connection));
      }
      PGresult* next = pq_.next_result(connection);
      if (next == nullptr) break;
      last.reset(next);
    }
    const auto status = pq_.result_status(last.get());
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return last;
    const char* state = pq_.error_field(last.get(), PG_DIAG_SQLSTATE);
    const char* primary = pq_.error_field(last.get(), PG_DIAG_MESSAGE_PRIMARY);
    const std::string message =
        complaint(primary != nullptr ? primary : pq_.error_message(connection));
    if (may_pass(state != nullptr ? state : "")) throw StorageUnavailable("{}", message);
    throw Error("{}", message);
  }

  Libpq pq_ = load_libpq();
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, pq_.finish};
};

}  // namespace

std::unique_ptr<Database> open_postgres(const Location& location, Database::Patience patience) {
  return std::make_unique<Postgres>(location, std::move(patience));
}

}  // namespace inspan

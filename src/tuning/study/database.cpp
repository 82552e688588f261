#include "tuning/study/database.h"

#include <cmath>
#include <thread>

#include "tuning/study/postgres.h"
#include "tuning/study/sqlite.h"

namespace inspan {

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

void Database::run(Access access, std::optional<std::int64_t> study, const Work& work) {
  try {
    begin(access, study);
    work();
    commit();
  } catch (...) {
    roll_back();
    throw;
  }
}

void Database::transaction(std::optional<std::int64_t> study, const Work& work) {
  run(Access::write, study, work);
}

void Database::snapshot(const Work& work) {
  run(Access::read, std::nullopt, work);
}

void Database::insist(const Work& attempt) const {
  for (const Instant start = Clock::now();; std::this_thread::sleep_for(100ms)) {
    try {
      return attempt();
    } catch (const StorageReplaced&) {
      if (!is_patient(Clock::now() - start)) throw;
    } catch (const StorageUnavailable&) {
      // SQLite has done its own waiting for a lock.
      if (!location_.is_server() || !is_patient(Clock::now() - start)) throw;
    }
  }
}

std::unique_ptr<Database> open_database(const Location& location, Access access,
                                        Database::Patience patience) {
  if (location.is_server()) return open_postgres(location, std::move(patience));
  return open_sqlite(location, access, std::move(patience));
}

}  // namespace inspan

#include "ui/cli/stored_studies.h"

#include "base/text.h"
#include "tuning/study/schema.h"
#include "ui/text/console.h"

namespace inspan {

std::unique_ptr<Database> open_existing(const Location& location, Access access) {
  if (std::error_code ignored;
      !location.is_server() && !std::filesystem::exists(location.file, ignored)) {
    throw Error(
        "there is no database {}\nname one with --storage, or run this where the search ran",
        location.name());
  }
  return open_database(location, access, [told = false](Clock::duration waited) mutable {
    if (waited > 3s && !std::exchange(told, true)) print_note("waiting for the database");
    return waited < 2min;
  });
}

std::vector<StoredStudy> searches_in(Database& database) {
  auto studies = has_schema(database) ? all_studies(database) : std::vector<StoredStudy>();
  std::erase_if(studies, [](const StoredStudy& study) { return study.repeats().has_value(); });
  return studies;
}

StoredStudy find_study(Database& database, const std::optional<std::string>& name) {
  const auto studies = name && has_schema(database) ? all_studies(database) : searches_in(database);
  if (studies.empty()) throw Error("{} has no studies", database.location().name());
  const auto found = name ? std::ranges::find(studies, *name, &StoredStudy::name) : studies.begin();
  if (found == studies.end()) {
    std::vector<std::string> names;
    for (const auto& study : studies) names.push_back(study.name);
    throw Error("{} has no study \"{}\"{}\nsee inspan study list", database.location().name(),
                name.value_or(""), suggestion(name.value_or(""), names));
  }
  if (!name && studies.size() > 1)
    print_note(fmt::format("{} is the newest of {} studies", found->name, studies.size()));
  return *found;
}

}  // namespace inspan

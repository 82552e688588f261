#include "jobs/launch/python_package.h"

#include "base/error.h"
#include "python_sources.h"

namespace inspan {

bool offer_python_package(const Path& state, Environment& environment) try {
  const Path folder = state / "python" / package_hash;
  std::error_code ignored;
  if (!std::filesystem::exists(folder / "complete", ignored)) {
    for (const auto& [name, text] : package_sources) {
      std::filesystem::create_directories((folder / name).parent_path(), ignored);
      replace_file(folder / name, text, Durability::cached);
    }
    replace_file(folder / "complete", "", Durability::cached);
  }
  prepend_python_path(folder, environment);
  // The package finds its native library beside the program.
  if (const Path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
      !program.empty())
    environment["INSPAN_PROGRAM"] = program;
  return true;
} catch (const Error&) {
  return false;
}

void prepend_python_path(const Path& folder, Environment& environment) {
  std::string& path = environment["PYTHONPATH"];
  path.insert(0, folder.string() + (path.empty() ? "" : ":"));
}

}  // namespace inspan

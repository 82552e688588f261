#include "jobs/launch/python_package.h"

#include "python_sources.h"

namespace inspan {

bool offer_python_package(const Path& state, Environment& environment) {
  const Path folder = state / "python" / package_hash;
  std::error_code ignored;
  if (!std::filesystem::exists(folder / "complete", ignored)) {
    for (const auto& [name, text] : package_sources) {
      std::filesystem::create_directories((folder / name).parent_path(), ignored);
      if (!replace_file(folder / name, text)) return false;
    }
    replace_file(folder / "complete", "");
  }
  prepend_python_path(folder, environment);
  return true;
}

void prepend_python_path(const Path& folder, Environment& environment) {
  std::string& path = environment["PYTHONPATH"];
  path.insert(0, folder.string() + (path.empty() ? "" : ":"));
}

}  // namespace inspan

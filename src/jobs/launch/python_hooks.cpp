#include "jobs/launch/python_hooks.h"

#include <algorithm>

#include "base/error.h"
#include "jobs/launch/python_package.h"
#include "python_sources.h"

namespace inspan {

void install_python_hooks(const Path& folder, const std::vector<std::string>& hooks,
                          Environment& environment) {
  if (hooks.empty()) return;
  std::vector<std::string> files{"sitecustomize.py"};
  for (const auto& hook : hooks) files.push_back("_inspan_" + hook + ".py");
  const Path modules = folder / "python";
  try {
    make_folders(modules);
    for (const auto& [name, text] : hook_sources) {
      if (std::ranges::count(files, name) > 0)
        replace_file(modules / name, text, Durability::cached);
    }
  } catch (const Error&) {
    return;
  }
  prepend_python_path(modules, environment);
}

}  // namespace inspan

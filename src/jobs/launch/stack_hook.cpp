#include "jobs/launch/stack_hook.h"

#include "base/error.h"
#include "jobs/launch/python_package.h"
#include "python_sources.h"

namespace inspan {

void install_stack_hook(const Path& folder, Environment& environment) {
  const Path module = folder / "python/sitecustomize.py";
  std::error_code error;
  if (!std::filesystem::exists(module, error)) {
    std::filesystem::create_directory(module.parent_path(), error);
    try {
      replace_file(module, stack_hook_source, Durability::cached);
    } catch (const Error&) {
      return;
    }
  }
  prepend_python_path(module.parent_path(), environment);
}

}  // namespace inspan

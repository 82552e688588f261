#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/yaml/yaml.h"
#include "machine/os/environment.h"
#include "machine/os/fd.h"
#include "tuning/search/declaration.h"
#include "tuning/search/scheduler.h"

namespace inspan {

// What a Weights & Biases sweep file asks for.
struct Sweep {
  // Empty without a program. Of its macros, only those for the parameters are left.
  std::vector<std::string> command;
  std::vector<Declaration> parameters;
  std::optional<std::string> sampler;  // by our name for it
  std::optional<std::string> metric;
  bool maximizes = false;
  std::optional<double> target;
  Scheduler scheduler;
  std::optional<std::size_t> run_cap;
  bool is_whole = false;  // and not only the parameters of one
};

bool is_sweep_file(std::string_view word);

// A file may also hold only what would be under "parameters". Throws a UsageError with the file and
// line of a fault.
Sweep read_sweep(const Path& path, const Environment& environment, const Notify& note);
Sweep read_sweep(const YamlFile& file, const Environment& environment, const Notify& note);

}  // namespace inspan

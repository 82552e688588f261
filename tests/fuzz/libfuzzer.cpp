// libFuzzer's way into the targets.
//   FUZZ_CORPUS=FOLDER fuzz_program                 writes the seeds there, a folder a target
//   FUZZ_TARGET=NAME fuzz_program FOLDER/NAME       fuzzes one

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "targets.h"

namespace inspan {
namespace {

void write_seeds(const std::filesystem::path& corpus) {
  for (const FuzzTarget& target : fuzz_targets()) {
    std::filesystem::create_directories(corpus / target.name);
    for (std::size_t i = 0; i < target.seeds.size(); ++i)
      std::ofstream(corpus / target.name / ("seed-" + std::to_string(i))) << target.seeds[i];
    std::cout << target.name << '\n' << std::flush;
  }
}

const FuzzTarget& chosen_target() {
  if (const char* corpus = std::getenv("FUZZ_CORPUS")) {
    write_seeds(corpus);
    std::_Exit(0);
  }
  const char* name = std::getenv("FUZZ_TARGET");
  const auto found = std::ranges::find(fuzz_targets(), name ? name : "", &FuzzTarget::name);
  if (found != fuzz_targets().end()) return *found;
  std::cerr << "error: FUZZ_TARGET names no target\n";
  std::_Exit(2);
}

}  // namespace
}  // namespace inspan

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const inspan::FuzzTarget& target = inspan::chosen_target();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

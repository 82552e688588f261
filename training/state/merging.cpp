#include "state/merging.h"

#include "base/error.h"
#include "comm/bytes.h"
#include "state/safetensors.h"

namespace inspan {

State merge_on_rank_0(const State& own, const World& world) {
  std::string bytes;
  fail_together(world, [&] { bytes = encode_safetensors(own); });
  auto all = gather_bytes(world, std::move(bytes));
  State merged;
  fail_together(world, [&] {
    for (auto& part : all) {
      State state = decode_safetensors(std::exchange(part, {}), "a rank's state");
      merged.merge(state);
      if (!state.empty()) throw Error("two stages have a \"{}\"", state.begin()->first);
    }
  });
  return merged;
}

}  // namespace inspan

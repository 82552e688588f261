#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "inspan/state.h"
#include "inspan/world.h"

namespace torch::optim {
class Optimizer;
}

namespace inspan {

class Pipeline;

struct CheckpointOptions {
  // The newest this many stay.
  int keep = 2;
  // Hears on rank 0 of a damaged checkpoint that was passed over. By default it goes to stderr.
  std::function<void(const std::string&)> warn;
};

// Saves and restores the parts of a run together, with each rank's random state. A checkpoint is
// there whole or not at all. Only rank 0 touches the folder, so hosts need not share it. All ranks
// add the same parts, which have to outlive this.
class Checkpoints {
 public:
  Checkpoints(const std::filesystem::path& folder, const World& world,
              const CheckpointOptions& options = {});
  // The parts are then those of this rank's stage.
  Checkpoints(const std::filesystem::path& folder, const Pipeline& pipeline,
              const CheckpointOptions& options = {});
  Checkpoints(Checkpoints&&) noexcept;
  Checkpoints& operator=(Checkpoints&&) noexcept;
  ~Checkpoints();

  // Each part becomes NAME.safetensors.
  void add(const std::string& name, torch::nn::Module& module);
  void add(const std::string& name, torch::optim::Optimizer& optimizer);
  // A scaler, schedule, sampler, loader or accumulator, or the like of your own.
  template <typename Part>
    requires requires(Part part, State state) { part.load_state(state); }
  void add(const std::string& name, Part& part) {
    add(name, [&part] { return part.state(); }, [&part](const State& s) { part.load_state(s); });
  }
  // All ranks call both functions, and the state of each stage's first rank is kept.
  void add(const std::string& name, std::function<State()> save,
           std::function<void(const State&)> load);

  // A collective. It loads the newest checkpoint that is whole, and is false if there is none at
  // all. It throws if all are damaged, or if the newest does not fit the parts.
  bool restore();
  // A collective. It returns the new checkpoint's folder. Call restore() first if there may be
  // older ones, or it refuses to displace them.
  std::filesystem::path save();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan

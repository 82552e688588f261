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
  // How many of the newest checkpoints to keep.
  int keep = 2;
  // Called on rank 0 when a damaged checkpoint is skipped. By default the warning goes to stderr.
  std::function<void(const std::string&)> warn;
};

// Saves and restores the parts of a run (model, optimizer and so on) together, along with each
// rank's random state. Saving is atomic: a checkpoint exists completely or not at all. Only rank 0
// reads and writes the folder, so hosts do not need a shared file system. Every rank must add the
// same parts, and the parts must outlive this object.
class Checkpoints {
 public:
  Checkpoints(const std::filesystem::path& folder, const World& world,
              const CheckpointOptions& options = {});
  // For a pipeline: each rank adds the parts of its own stage.
  Checkpoints(const std::filesystem::path& folder, const Pipeline& pipeline,
              const CheckpointOptions& options = {});
  Checkpoints(Checkpoints&&) noexcept;
  Checkpoints& operator=(Checkpoints&&) noexcept;
  ~Checkpoints();

  // Each part is saved as the file NAME.safetensors.
  void add(const std::string& name, torch::nn::Module& module);
  void add(const std::string& name, torch::optim::Optimizer& optimizer);
  // Adds a scaler, schedule, sampler, loader or accumulator, or any object of your own that has
  // state() and load_state().
  template <typename Part>
    requires requires(Part part, State state) { part.load_state(state); }
  void add(const std::string& name, Part& part) {
    add(name, [&part] { return part.state(); }, [&part](const State& s) { part.load_state(s); });
  }
  // Both functions are called on every rank, but only rank 0's state is saved. In a pipeline, the
  // state of the first rank of each stage is saved.
  void add(const std::string& name, std::function<State()> save,
           std::function<void(const State&)> load);

  // Every rank must call this. It loads the newest undamaged checkpoint, and returns false if the
  // folder has no checkpoint at all. It throws if every checkpoint is damaged, or if the newest
  // does not match the parts that were added.
  bool restore();
  // Every rank must call this. It returns the folder of the new checkpoint. If the folder may hold
  // an earlier run's checkpoints, call restore() first; otherwise save() throws rather than
  // displace them.
  std::filesystem::path save();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan

#include "inspan/checkpoints.h"

#include <ATen/Context.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>

#include <algorithm>

#include "base/text.h"
#include "comm/bytes.h"
#include "inspan/optimizers.h"
#include "inspan/pipeline.h"
#include "state/checkpoint_folder.h"
#include "state/entries.h"
#include "state/merging.h"
#include "state/safetensors.h"

namespace inspan {
namespace {

std::map<std::string, at::Generator> generators_of(const World& world) {
  std::map<std::string, at::Generator> generators;
  for (const c10::Device device : {c10::Device(c10::kCPU), world.device()}) {
    generators[fmt::format("rank{}.{}", world.rank(), device.is_cpu() ? "cpu" : "cuda")] =
        at::globalContext().defaultGenerator(device);
  }
  return generators;
}

State random_state(const World& world) {
  State state;
  for (auto& [name, generator] : generators_of(world)) {
    const std::scoped_lock lock(generator.mutex());
    state[name] = generator.get_state();
  }
  return state;
}

// A rank that the saved run did not have keeps its own.
void load_random_state(const World& world, const State& state) {
  for (auto& [name, generator] : generators_of(world)) {
    const std::scoped_lock lock(generator.mutex());
    if (state.contains(name)) generator.set_state(state.at(name));
  }
}

// Such as "AdamW". The user's own classes are not told apart, so that they can be renamed.
std::string kind_of(const torch::optim::Optimizer& optimizer) {
  if (typeid(optimizer) == typeid(FusedAdamW)) return "AdamW";
  if (typeid(optimizer) == typeid(FusedSGD)) return "SGD";
  const std::string name = c10::demangle(typeid(optimizer).name());
  return name.starts_with("torch::") ? name.substr(name.rfind(':') + 1) : "custom";
}

bool can_resume(const torch::optim::Optimizer& optimizer, std::string_view saved_kind) {
  // The SQuAD runs of release 0.1.0 stored FusedAdamW as a class of their own.
  return saved_kind == kind_of(optimizer) ||
         (saved_kind == "custom" && typeid(optimizer) == typeid(FusedAdamW));
}

// LibTorch's archive is the one form that all optimizers have, the user's own too.
at::Tensor archive_of(const torch::optim::Optimizer& optimizer) {
  torch::serialize::OutputArchive archive;
  optimizer.save(archive);
  std::string bytes;
  archive.save_to([&](const void* data, std::size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  return tensor_from_bytes(bytes);
}

void load_archive(torch::optim::Optimizer& optimizer, std::string_view bytes, c10::Device device) {
  torch::serialize::InputArchive archive;
  archive.load_from(bytes.data(), bytes.size(), device);
  optimizer.state().clear();
  optimizer.load(archive);
}

}  // namespace

class Checkpoints::Impl {
 public:
  struct Part {
    std::string name;
    std::function<State()> save;  // empty on the ranks that have nothing to add
    std::function<void(const State&)> load;

    std::string file() const { return name + ".safetensors"; }
  };

  Impl(const Path& path, World ranks, CheckpointOptions settings)
      : world(std::move(ranks)), options(std::move(settings)) {
    if (options.keep < 1) throw Error("keep must be at least 1 (got {})", options.keep);
    if (!options.warn)
      options.warn = [](const std::string& text) { fmt::print(stderr, "warning: {}\n", text); };
    on_rank_0(world, [&] { folder.emplace(path); });
    add({"random", [this] { return random_state(world); },
         [this](const State& state) { load_random_state(world, state); }});
  }

  void add(Part part) {
    const auto is_plain = [](char c) {
      return is_letter(c) || is_digit(c) || c == '_' || c == '-';
    };
    if (part.name.empty() || !std::ranges::all_of(part.name, is_plain))
      throw Error("a checkpoint's part is named with letters, digits, _ and - (got \"{}\")",
                  part.name);
    if (std::ranges::count(parts, part.name, &Part::name) > 0)
      throw Error("the checkpoint has a part \"{}\" already", part.name);
    parts.push_back(std::move(part));
  }

  // Of the ranks that hold the same stage, the first saves it.
  bool speaks_for_stage() const { return world.rank() < stages; }

  World world;
  CheckpointOptions options;
  int stage = 0;
  int stages = 1;
  std::optional<CheckpointFolder> folder;
  std::vector<Part> parts;
  bool owns_folder = false;
};

Checkpoints::Checkpoints(const Path& folder, const World& world, const CheckpointOptions& options)
    : impl_(std::make_unique<Impl>(folder, world, options)) {}

Checkpoints::Checkpoints(const Path& folder, const Pipeline& pipeline,
                         const CheckpointOptions& options)
    : Checkpoints(folder, pipeline.world(), options) {
  impl_->stage = pipeline.stages().rank();
  impl_->stages = pipeline.stages().size();
}

Checkpoints::Checkpoints(Checkpoints&&) noexcept = default;
Checkpoints& Checkpoints::operator=(Checkpoints&&) noexcept = default;
Checkpoints::~Checkpoints() = default;

void Checkpoints::add(const std::string& name, torch::nn::Module& module) {
  const bool saves = impl_->speaks_for_stage();
  impl_->add({name, [&module, saves] { return saves ? state_of(module) : State(); },
              [&module, is_whole = impl_->stages == 1](State state) {
                const State own = state_of(module);
                if (!is_whole)
                  std::erase_if(state,
                                [&](const auto& entry) { return !own.contains(entry.first); });
                load_state(module, state);
              }});
}

void Checkpoints::add(const std::string& name, torch::optim::Optimizer& optimizer) {
  const std::string key = fmt::format("stage{}", impl_->stage);
  const auto save = [&optimizer, key, saves = impl_->speaks_for_stage()] {
    if (!saves) return State();
    return State{{key, archive_of(optimizer)},
                 {key + ".kind", tensor_from_bytes(kind_of(optimizer))}};
  };
  const auto load = [&optimizer, key, &self = *impl_](const State& state) {
    if (std::ssize(state) != 2 * self.stages)
      throw Error("it has {}, and this run {}", count_of(state.size() / 2, "stage"), self.stages);
    if (const at::Tensor kind = entry_in(state, key + ".kind");
        !can_resume(optimizer, bytes_in(kind)))
      throw Error("the optimizer was {}, and is now {}", bytes_in(kind), kind_of(optimizer));
    load_archive(optimizer, bytes_in(entry_in(state, key)), self.world.device());
  };
  impl_->add({name, save, load});
}

void Checkpoints::add(const std::string& name, std::function<State()> save,
                      std::function<void(const State&)> load) {
  const std::string prefix = impl_->stages == 1 ? "" : fmt::format("stage{}.", impl_->stage);
  const auto save_own = [save = std::move(save), prefix, saves = impl_->speaks_for_stage()] {
    State state;
    for (const auto& [key, tensor] : save()) {
      if (saves) state[prefix + key] = tensor;
    }
    return state;
  };
  const auto load_own = [load = std::move(load), prefix](const State& all) {
    State state;
    for (const auto& [key, tensor] : all) {
      if (key.starts_with(prefix)) state[key.substr(prefix.size())] = tensor;
    }
    load(state);
  };
  impl_->add({name, save_own, load_own});
}

bool Checkpoints::restore() {
  Impl& self = *impl_;
  CheckpointFolder::Found found;
  on_rank_0(self.world, [&] {
    found = self.folder->read_newest(self.options.warn).value_or(CheckpointFolder::Found());
    for (const auto& part : self.parts) {
      if (!found.path.empty() && !found.files.contains(part.file()))
        throw Error("{} was saved without the part \"{}\" that this run has", found.path.string(),
                    part.name);
    }
  });
  const Path path = broadcast_bytes(self.world, found.path);
  for (const auto& part : self.parts) {
    if (path.empty()) break;
    const std::string file = path / part.file();
    const std::string bytes = broadcast_bytes(self.world, std::move(found.files[part.file()]));
    fail_together(self.world, [&] {
      try {
        part.load(decode_safetensors(bytes, "it"));
      } catch (const std::exception& error) {
        throw Error("{} does not fit this run: {}", file, message_of(error));
      }
    });
  }
  self.owns_folder = true;
  return !path.empty();
}

Path Checkpoints::save() {
  Impl& self = *impl_;
  CheckpointFolder::Files files;
  for (const auto& part : self.parts)
    files[part.file()] = encode_safetensors(merge_on_rank_0(part.save(), self.world));
  Path path;
  on_rank_0(self.world, [&] {
    if (!self.owns_folder && !self.folder->is_empty())
      throw Error("the folder has an earlier run's checkpoints; call restore(), or use another");
    path = self.folder->write(files, self.options.keep);
  });
  self.owns_folder = true;
  return broadcast_bytes(self.world, path);
}

}  // namespace inspan

#include "core/files.h"
#include "state/safetensors.h"
#include "support.h"

namespace inspan::test {
namespace {

namespace fs = std::filesystem;

TEST(Safetensors, AnyCutOrChangedHeaderIsRefusedOrStaysInBounds) {
  const State state{
      {"a", noise({2, 3}, 0).t()}, {"빈", at::zeros({0, 2})}, {"c", at::ones({}, at::kBool)}};
  const std::string bytes = encode_safetensors(state);
  for (const auto& [name, tensor] : decode_safetensors(bytes, "x"))
    EXPECT_TRUE(tensor.equal(state.at(name)));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_ERROR(decode_safetensors(bytes.substr(0, i), "x"), "x is not a whole safetensors file");
    for (const char other : {'9', '-', '"', '\xff'}) {
      std::string changed = bytes;
      changed[i] = other;
      try {
        std::size_t total = 0;
        for (const auto& [name, tensor] : decode_safetensors(changed, "x"))
          total += tensor.nbytes();
        EXPECT_EQ(total, 25);
      } catch (const std::runtime_error& error) {
        EXPECT_THAT(error.what(), testing::StartsWith("x is not"));
      }
    }
  }
}

TEST(State, WeightsThatDoNotFitChangeNothing) {
  auto model = perceptron();
  State other = state_of(*perceptron(1));
  other["6.weight"] = at::zeros({3});
  EXPECT_ERROR(load_state(*model, other), "\"6.weight\" has shape [3], but the model's has [2, 8]");
  other.erase("6.weight");
  EXPECT_ERROR(load_state(*model, other), "\"6.weight\" is missing");
  expect_close(state_of(*model), state_of(*perceptron()), 0);
}

struct Counter {
  State state() const { return {{"count", at::scalar_tensor(count)}}; }
  void load_state(const State& state) { count = state.at("count").item<int>(); }

  int count = 0;
};

// Returns the count that was restored.
int resume(const fs::path& folder, int saves, std::string* warning = nullptr,
           const World& world = {}) {
  Counter counter;
  Checkpoints checkpoints(folder, world,
                          {.warn = [&](const std::string& text) { *warning = text; }});
  checkpoints.add("counter", counter);
  checkpoints.restore();
  const int restored = counter.count;
  while (++counter.count <= restored + saves) checkpoints.save();
  return restored;
}

TEST(Checkpoints, ADamagedOneIsNamedAndThePreviousOneServes) {
  for (const char* name : {"counter.safetensors", "manifest.json", "random.safetensors"}) {
    for (const bool is_missing : {false, true}) {
      const Scratch scratch;
      resume(scratch.path, 3);
      EXPECT_FALSE(fs::exists(scratch.path / "checkpoint-000001"));
      const fs::path file = scratch.path / "checkpoint-000003" / name;
      std::string bytes = *read_whole_file(file);
      bytes[bytes.size() - 9] ^= 1;
      is_missing ? void(fs::remove(file)) : write_durably(file, bytes);
      std::string warning;
      EXPECT_EQ(resume(scratch.path, 1, &warning), 2);
      EXPECT_THAT(warning, testing::HasSubstr(file.string()));
      EXPECT_TRUE(fs::exists(scratch.path / "checkpoint-000002"));
      EXPECT_TRUE(fs::exists(scratch.path / "checkpoint-000003.damaged"));
      EXPECT_EQ(resume(scratch.path, 0), 3);
    }
  }
}

TEST(Checkpoints, NoRankStartsOverInSilence) {
  on_threads(2, [](const World& world) {
    const Scratch scratch(world);
    resume(scratch.path, 1, nullptr, world);
    {
      Checkpoints first(scratch.path, world);
      EXPECT_ERROR(Checkpoints(scratch.path, world), "another run keeps its checkpoints");
      EXPECT_ERROR(first.save(), "call restore()");
      auto model = perceptron();
      first.add("counter", *model);
      EXPECT_ERROR(first.restore(),
                   "counter.safetensors does not fit this run: \"0.bias\" is missing");
    }
    if (world.rank() == 0) fs::resize_file(scratch.path / "checkpoint-000001/manifest.json", 0);
    EXPECT_ERROR(resume(scratch.path, 0, nullptr, world), "manifest.json is damaged");
  });
}

// Stops after `last_step` steps, as if it had been killed there.
template <typename Optimizer = FusedAdamW>
std::pair<State, EpochReport> fit(const World& world, int stages, const fs::path& folder,
                                  std::int64_t last_step = -1) {
  struct Killed {};
  TrainerOptions options{.epochs = 3,
                         .max_grad_norm = 1,
                         .schedule = cosine_decay(15, 2),
                         .checkpoint_folder = folder,
                         .checkpoint_steps = folder.empty() ? 0 : 2,
                         .validate = [] { return Metrics{{"val_loss", 0.25}}; },
                         .after_epoch = [](const EpochReport&) {},
                         .after_step =
                             [&](std::int64_t step, const at::Tensor&) {
                               if (step == last_step) throw Killed();
                             }};
  const auto run = [&](auto& model, const World& replicas, const auto& loss) {
    Optimizer optimizer(model.parameters(), 0.01);
    Loader loader(regression_data(45), replicas, {.batch_size = 11});
    try {
      const EpochReport report = Trainer(model, optimizer, loss, options).fit(loader);
      return std::pair(state_of(model.module()), report);
    } catch (const Killed&) {
      return std::pair<State, EpochReport>();
    }
  };
  if (stages > 1) {
    Pipeline model(perceptron(), world, {.stages = stages});
    return run(model, model.replicas(), squared_error);
  }
  DistributedDataParallel model(perceptron(), world);
  return run(model, world,
             [&](const Batch& batch) { return squared_error(model(batch.input()), batch); });
}

TEST(Training, ATrainerResumesBitForBitAndEndsAsOneProcess) {
  const auto alone = fit(World(), 1, "");
  on_each_world([&](const World& world) {
    for (const int stages : {1, world.size() == 4 ? 2 : world.size()}) {
      const auto [unbroken, report] = fit(world, stages, "");
      expect_close(unbroken, alone.first, 1e-4);
      EXPECT_NEAR(report.loss, alone.second.loss, 1e-5);
      EXPECT_GT(std::min(report.compute, report.data).count(), 0);
      EXPECT_EQ(report.communication.count() > 0, world.size() > 1);
      const Scratch scratch(world);
      for (const std::int64_t step : {3, 6, 13}) fit(world, stages, scratch.path, step);
      // NCCL's order of summing depends on the buckets, which change after a run's first step.
      const double slack = world.backend() == "NCCL" && world.size() > 2 ? 1e-5 : 0;
      for (int again = 0; again < 2; ++again) {
        const auto [resumed, last] = fit(world, stages, scratch.path);
        expect_close(resumed, unbroken, slack);
        EXPECT_NEAR(last.loss, report.loss, 1e-6);
        EXPECT_THAT(last.line(),
                    testing::MatchesRegex("epoch=3 loss=.* val_loss=0.25 data_seconds.*"));
      }
    }
  });
}

TEST(Checkpoints, FormatOneResumesOnAnyNumberOfRanks) {
  const State alone = fit<torch::optim::AdamW>(World(), 1, "").first;
  for (const auto resume_with : {fit<torch::optim::AdamW>, fit<FusedAdamW>}) {
    const Scratch scratch;
    fs::copy(TESTS_FOLDER "/fixtures/checkpoint-v1", scratch.path, fs::copy_options::recursive);
    on_threads(3, [&](const World& world) {
      // It was saved after step 8, so a run that started over would be stopped at step 1.
      const auto [resumed, report] = resume_with(world, 1, scratch.path, 1);
      EXPECT_EQ(report.epoch, 3);
      expect_close(resumed, alone, 1e-4);
    });
  }
}

TEST(Checkpoints, EachStageGetsItsOwnStateBackAndItsOwnKindOfOptimizer) {
  on_threads(4, [](const World& world) {
    const Scratch scratch(world);
    const Pipeline model(perceptron(), world, {.stages = 2});
    Counter counter{model.stages().rank() + 5};
    torch::optim::Adam adam(model.parameters());
    {
      Checkpoints checkpoints(scratch.path, model);
      checkpoints.add("counter", counter);
      checkpoints.add("optimizer", adam);
      checkpoints.save();
    }
    counter.count = 0;
    torch::optim::AdamW other(model.parameters());
    Checkpoints checkpoints(scratch.path, model);
    checkpoints.add("counter", counter);
    checkpoints.add("optimizer", other);
    EXPECT_ERROR(checkpoints.restore(), "the optimizer was Adam, and is now AdamW");
    EXPECT_EQ(counter.count, model.stages().rank() + 5);
  });
}

TEST(Trainer, RefusesToRunWithoutLearning) {
  const DistributedDataParallel model(perceptron(), World());
  torch::optim::SGD optimizer(model.parameters(), 0.1);
  Loader loader(regression_data(4), World(), {.batch_size = 2});
  const auto loss = [&](const Batch& batch) { return squared_error(model(batch.input()), batch); };
  Trainer(model, optimizer, loss, {.schedule = linear_decay(2)}).fit(loader);
  EXPECT_ERROR(Trainer(model, optimizer, loss).fit(loader), "given 1 epochs already");
  EXPECT_ERROR(Trainer(model, optimizer, loss, {.epochs = 2}).fit(loader), "learning rate is 0");
}

TEST(Schedule, WarmsUpAndDecays) {
  torch::optim::SGD optimizer({at::ones({1})}, 2);
  Schedule schedule(optimizer, linear_decay(4, 2));
  std::vector<double> rates;
  for (int step = 0; step < 6; ++step, schedule.step())
    rates.push_back(optimizer.param_groups()[0].options().get_lr());
  EXPECT_THAT(rates, testing::ElementsAre(0, 1, 2, 1, 0, 0));
  EXPECT_NEAR(cosine_decay(30)(10), 0.75, 1e-12);
}

}  // namespace
}  // namespace inspan::test

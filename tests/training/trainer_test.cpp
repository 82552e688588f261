// Stopping, the best epoch, reports and evaluation.

#include "reference_training.h"

namespace inspan::test {
namespace {

// A run with scripted validation scores.
struct ScriptedRun {
  ScriptedRun(const World& ranks, TrainerOptions options, const std::vector<double>& scores = {})
      : world(ranks),
        model(perceptron(), ranks),
        optimizer(momentum(model.parameters())),
        loader(uneven_loader(ranks)),
        trainer(
            model, optimizer,
            [this](const Batch& batch) { return squared_error(model(batch.input()), batch); },
            completed(std::move(options), scores)) {}

  TrainerOptions completed(TrainerOptions options, const std::vector<double>& scores) {
    if (!scores.empty()) {
      // Only rank 0's value counts.
      options.validate = [this, scores] {
        return Metrics{{"score", world.rank() == 0 ? scores.at(loader.epoch() - 1) : 0}};
      };
    }
    options.after_epoch = [this](const EpochReport& report) {
      for (const auto& [name, tensor] : state_of(model.module()))
        weights[report.epoch][name] = tensor.clone();
    };
    options.note = [this](const std::string& text) { notes += text + "\n"; };
    return options;
  }

  World world;
  DistributedDataParallel<torch::nn::SequentialImpl> model;
  torch::optim::SGD optimizer;
  Loader loader;
  std::map<std::int64_t, State> weights;  // by epoch
  std::string notes;
  Trainer trainer;
};

TEST(Training, OneRankStopsAllAndAnotherRunGoesOnToTheSameWeights) {
  const State expected = one_process();
  on_each_world([&](const World& world) {
    // In the middle of an epoch, and at its last step.
    for (const std::int64_t last : {3, 5}) {
      const Scratch scratch(world);
      Trainer* trainer = nullptr;
      const auto ask = [&](std::int64_t step, const at::Tensor& /*loss*/) {
        if (step == last && world.rank() == world.size() - 1) trainer->stop();
      };
      ScriptedRun first(world, {.epochs = 2, .checkpoint_folder = scratch.path, .after_step = ask});
      trainer = &first.trainer;
      EXPECT_EQ(first.trainer.fit(first.loader).epoch, last / 5);
      EXPECT_EQ(first.trainer.end(), FitEnd::stopped);
      EXPECT_EQ(first.loader.sampler().step(), last);

      ScriptedRun second(world, {.epochs = 2, .checkpoint_folder = scratch.path});
      EXPECT_EQ(second.trainer.fit(second.loader).epoch, 2);
      EXPECT_EQ(second.trainer.end(), FitEnd::finished);
      expect_close(state_of(second.model.module()), expected);
      EXPECT_EQ(second.notes, world.rank() > 0 ? ""
                                               : c10::str("resumed in epoch ", (last / 5) + 1,
                                                          ", after step ", last, "\n"));
    }
  });
}

TEST(Training, PatienceEndsTheRunAndTheBestEpochOutlivesAResume) {
  on_each_world([](const World& world) {
    const Scratch scratch(world);
    const std::vector<double> scores{NAN, 0.5, 0.7, 0.7, 0.6, 0.9, 0.1, 0.2};
    const auto file = scratch.path / "new/best.safetensors";
    const auto options = [&](std::int64_t epochs, std::int64_t patience) {
      return TrainerOptions{
          .epochs = epochs,
          .checkpoint_folder = scratch.path,
          .best = {.metric = "score", .maximize = true, .patience = patience, .file = file}};
    };
    ScriptedRun first(world, options(4, 2), scores);
    first.trainer.fit(first.loader);
    for (int attempt = 0; attempt < 2; ++attempt) {
      ScriptedRun resumed(world, options(8, 2), scores);
      const EpochReport last = resumed.trainer.fit(resumed.loader);
      EXPECT_EQ(std::tuple(last.epoch, last.is_best, resumed.trainer.best().epoch),
                std::tuple(5, false, 3));
      EXPECT_EQ(resumed.trainer.end(), FitEnd::out_of_patience);
      EXPECT_EQ(resumed.weights.size(), 1 - attempt);
      if (world.rank() > 0) continue;
      EXPECT_THAT(resumed.notes,
                  testing::HasSubstr("after epoch 5, as score has not improved since epoch 3"));
      expect_close(load_safetensors(file), first.weights.at(3), 0);
    }
    ScriptedRun patient(world, options(8, 3), scores);
    EXPECT_EQ(patient.trainer.fit(patient.loader).epoch, 8);
    EXPECT_EQ(patient.trainer.best().metrics.at("score") + (world.rank() > 0 ? 0.9 : 0), 0.9);
  });
}

TEST(Training, AMetricThatIsNotReportedIsNamed) {
  EXPECT_ERROR(ScriptedRun(World(), {.best = {.patience = 2}}), "need best.metric");
  ScriptedRun run(World(), {.best = {.metric = "val_loss"}}, {1});
  EXPECT_ERROR(run.trainer.fit(run.loader), "\"val_loss\", but an epoch reports only loss, score");
}

TEST(Training, AStepReportsItsRateAndTheUnscaledNormOfTheWholeBatch) {
  auto plain = perceptron();
  Loader whole = uneven_loader(World());
  const Batch batch = *whole.begin();
  squared_error(plain->forward(batch.input()), batch).backward();
  const double norm = torch::nn::utils::clip_grad_norm_(plain->parameters(), 1e9);
  on_each_world([&](const World& world) {
    for (const double limit : {0.0, 0.01}) {
      std::vector<StepReport> reports;
      ScriptedRun run(
          world, {.epochs = 2,
                  .max_grad_norm = limit,
                  .schedule = [](std::int64_t step) { return 1.0 / static_cast<double>(step + 1); },
                  .report_step = [&](const StepReport& report) { reports.push_back(report); }});
      run.trainer.fit(run.loader);
      ASSERT_EQ(reports.size(), 10);
      EXPECT_NEAR(reports[0].grad_norm.item<double>(), norm, 1e-4);
      EXPECT_DOUBLE_EQ(reports[3].learning_rate, 0.1 / 4);
      EXPECT_EQ(std::tuple(reports[4].step, reports[4].epoch, reports[5].epoch),
                std::tuple(5, 1, 2));
    }
  });
}

TEST(Training, EvaluationWeighsByTermsAndGathersRowsInTheDatasetsOrder) {
  on_each_world([](const World& world) {
    // Sample i has i % 4 terms, each of the value i.
    for (const std::int64_t size : {2, 23}) {
      const at::Tensor values = at::arange(size, at::kDouble);
      const at::Tensor terms = values.remainder(4);
      std::vector<std::int64_t> sizes;
      for (std::int64_t i = 0; i < size; ++i) sizes.push_back(i * 7 % 5);
      Loader loader(tensor_dataset({values, terms}), world,
                    {.batch_size = 5, .evaluation = true, .lengths = sizes});
      const auto measure = [](const Batch& batch) {
        return State{{"mean", (batch.input() * batch.target()).sum() / batch.target().sum()},
                     {"rows", at::stack(batch.tensors, 1)}};
      };
      const Metrics metrics = evaluate(
          *perceptron(), loader, measure,
          {.count_terms =
               [](const Batch& batch) { return batch.target().sum().item<std::int64_t>(); },
           .score =
               [&](const State& all) {
                 EXPECT_EQ(all.size(), 1);
                 return Metrics{
                     {"is_in_order", all.at("rows").equal(at::stack({values, terms}, 1))}};
               }});
      EXPECT_THAT(
          metrics,
          testing::ElementsAre(
              testing::Pair("is_in_order", 1),
              testing::Pair("mean", testing::DoubleEq(
                                        ((values * terms).sum() / terms.sum()).item<double>()))));
    }
  });
}

TEST(Training, WeightsThatMatchInPartAreLoadedAndTheRestIsListed) {
  auto model = perceptron(0);
  State other = state_of(*perceptron(50));
  other["6.weight"] = at::zeros({5, 8});
  other["head.bias"] = other.extract("6.bias").mapped();
  const LoadReport report = load_matching(*model, other);
  EXPECT_EQ(report.summary(),
            "other shape: 6.weight; not in the weights: 6.bias; not in the model: head.bias");
  EXPECT_FALSE(report.is_complete());
  EXPECT_TRUE(state_of(*model).at("0.weight").equal(other.at("0.weight")));
  EXPECT_TRUE(state_of(*model).at("6.weight").equal(state_of(*perceptron(0)).at("6.weight")));
  EXPECT_TRUE(load_matching(*model, state_of(*perceptron(9))).is_complete());
  EXPECT_ERROR(std::ignore = load_matching(*model, {{"module.0.weight", at::zeros({9, 6})}}),
               "not in the model: module.0.weight");
}

TEST(Data, WeightedSamplesComeInProportionTheSameOnAnyRanksAndAreAugmentedAnew) {
  const SamplerOptions options{.batch_size = 4, .weights = {0, 1, 3, 0, 4, 0}};
  on_each_world([&](const World& world) {
    DistributedSampler alone(6, World(), options);
    DistributedSampler shared(6, world, options);
    const at::Tensor counts = at::zeros({2, 6});
    std::set<std::uint64_t> seeds;
    for (int step = 0; step < 1000; ++step) {
      const Share whole = alone.next();
      for (const std::int64_t index : whole.indices) counts[0][index] += 1;
      seeds.insert(whole.seed_for(4));
      const Share own = shared.next();
      for (const std::int64_t index : own.indices) counts[1][index] += own.weight > 0 ? 1 : 0;
    }
    world.all_reduce(counts[1]);
    EXPECT_TRUE(counts[0].equal(counts[1]));
    EXPECT_TRUE((counts[0] / 3000).allclose(at::tensor(options.weights, at::kFloat) / 8, 0.1, 0))
        << counts;
    EXPECT_EQ(seeds.size(), 1000);
    EXPECT_ERROR(DistributedSampler(6, world, {.batch_size = 4}).load_state(shared.state()),
                 "had other weights");
  });
  EXPECT_ERROR(DistributedSampler(2, World(), {.weights = {1, -1}}), "sample 1 has the weight -1");
  EXPECT_ERROR(DistributedSampler(2, World(), {.weights = {0, 0}}), "finite sum above 0");
  EXPECT_ERROR(DistributedSampler(2, World(), {.weights = {1}}), "1 weights for 2 samples");
  EXPECT_ERROR(DistributedSampler(1, World(), {.evaluation = true, .weights = {1}}),
               "no evaluation");
}

}  // namespace
}  // namespace inspan::test

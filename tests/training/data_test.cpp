#include <malloc.h>
#include <sys/mman.h>

#include <bit>

#include "support.h"

namespace inspan::test {
namespace {

std::vector<std::int64_t> epoch_of(Loader& loader) {
  std::vector<std::int64_t> samples;
  for (const Batch& batch : loader) {
    EXPECT_EQ(batch.input().device(), loader.world().device());
    for (std::int64_t i = 0; i < batch.size() && batch.weight > 0; ++i)
      samples.push_back(batch.input()[i].item<std::int64_t>());
  }
  return samples;
}

TEST(Data, EachEpochHasEverySampleOnceInANewOrder) {
  on_each_world([](const World& world) {
    Loader loader(tensor_dataset({at::arange(41)}), world, {.batch_size = 8, .seed = 5});
    const auto first = epoch_of(loader);
    EXPECT_NE(first, epoch_of(loader));
    EXPECT_EQ(loader.sampler().step(), 12);
    const at::Tensor counts = at::bincount(at::tensor(first), {}, 41);
    world.all_reduce(counts);
    EXPECT_TRUE(counts.eq(1).all().item<bool>());
  });
}

TEST(Data, GroupingByLengthLeavesLittlePaddingAndStartsWithTheLongest) {
  on_each_world([](const World& world) {
    SamplerOptions options{.batch_size = 8};
    for (std::int64_t i = 0; i < 1003; ++i) options.lengths.push_back(1 + (i * 37 % 300));
    DistributedSampler sampler(1003, world, options);
    const at::Tensor counts = at::zeros(1003, at::kLong);
    std::vector<std::int64_t> padded;
    while (sampler.epoch() == 0) {
      const Share share = sampler.next();
      padded.push_back(share.length);
      for (const std::int64_t index : share.indices) {
        EXPECT_LE(options.lengths[index], share.length);
        if (share.weight > 0) counts[index] += 1;
      }
    }
    world.all_reduce(counts);
    EXPECT_TRUE(counts.eq(1).all().item<bool>());
    EXPECT_EQ(padded.front(), 300);
    EXPECT_LT(at::tensor(padded, at::kDouble).mean().item<double>(), 160);
    EXPECT_FALSE(std::is_sorted(padded.begin(), padded.begin() + 9, std::greater()));
    expect_same_on_all_ranks(at::tensor(padded), world);
    EXPECT_ERROR(DistributedSampler(1003, world, {.batch_size = 8}).load_state(sampler.state()),
                 "were grouped by length");
    EXPECT_ERROR(DistributedSampler(5, world, options), "1003 lengths for 5 samples");
  });
}

TEST(Data, EvaluationCountsEachSampleOnceHoweverFewThereAre) {
  on_each_world([](const World& world) {
    torch::nn::Sequential module(torch::nn::Dropout(0.5), torch::nn::Dropout(0.5));
    module[1]->eval();
    for (const auto& [samples, batch_size] : {std::pair{1, 4}, {9, 2}, {23, 7}}) {
      Loader loader(tensor_dataset({at::arange(samples, at::kDouble).square()}), world,
                    {.batch_size = batch_size, .evaluation = true});
      loader.begin();  // a loop that was left early
      const Metrics metrics = evaluate(*module, loader, [&](const Batch& batch) {
        return State{{"mean", module->forward(batch.input()).mean()}};
      });
      EXPECT_NEAR(metrics.at("mean"), (samples - 1) * ((2 * samples) - 1) / 6.0, 1e-9);
    }
    EXPECT_TRUE(module[0]->is_training() && !module[1]->is_training());
  });
}

// Of the numbers below 12, it can read only 0, 1 and 11.
class Patchy final : public Dataset {
 public:
  std::int64_t size() const override { return 12; }

  std::vector<at::Tensor> load(const Share& share) const override {
    auto kept = share.indices;
    std::erase_if(kept, [](std::int64_t index) { return index > 1 && index < 11; });
    return {at::tensor(kept, at::kLong).add(1).to(at::kDouble)};
  }
};

TEST(Data, SamplesThatADatasetLeavesOutCountForNothing) {
  on_each_world([](const World& world) {
    Loader training(std::make_shared<Patchy>(), world, {.batch_size = 12});
    const Batch batch = *training.begin();
    const at::Tensor loss = batch.input().mean() * batch.weight;
    world.all_reduce(loss, Reduce::mean);
    EXPECT_NEAR(loss.item<double>(), (1 + 2 + 12) / 12.0, 1e-12);

    Loader validation(std::make_shared<Patchy>(), world, {.batch_size = 4, .evaluation = true});
    torch::nn::Module nothing;
    const auto mean = [](const Batch& part) { return State{{"mean", part.input().mean()}}; };
    EXPECT_NEAR(evaluate(nothing, validation, mean).at("mean"), 5, 1e-12);
  });
}

TEST(Sampler, ItsOrderIsPartOfTheCheckpointFormat) {
  DistributedSampler sampler(10, World(), {.batch_size = 6, .seed = 1, .drop_last = true});
  EXPECT_THAT(sampler.next().indices, testing::ElementsAre(4, 7, 2, 1, 8, 5));
  EXPECT_EQ(sampler.epoch(), 1);
  EXPECT_ERROR(
      DistributedSampler(10, World(), {.batch_size = 5, .seed = 1}).load_state(sampler.state()),
      "batch_size was 6, and is now 5");
  EXPECT_ERROR(DistributedSampler(0, World(), {}), "no samples");
}

class Numbers : public torch::data::Dataset<Numbers> {
 public:
  torch::data::Example<> get(std::size_t index) override {
    if (index == 30) throw std::runtime_error("sample 30 is bad");
    return {at::scalar_tensor(static_cast<std::int64_t>(index)), at::zeros({2})};
  }

  std::optional<std::size_t> size() const override { return 40; }
};

TEST(Loader, ThreadsChangeNeitherTheBatchesNorTheSavedPlace) {
  const auto data = tensor_dataset({at::arange(50)});
  Loader plain(data, World(), {.batch_size = 4}, {.threads = 0});
  Loader threaded(data, World(), {.batch_size = 4}, {.threads = 5, .prefetch = 30});
  EXPECT_EQ(epoch_of(plain), epoch_of(threaded));
  threaded.begin();
  Loader resumed(data, World(), {.batch_size = 4});
  resumed.load_state(threaded.state());
  const auto second = epoch_of(plain);
  EXPECT_THAT(epoch_of(resumed), testing::ElementsAreArray(second.begin() + 4, second.end()));
}

TEST(Loader, ADatasetsErrorComesInPlaceOfItsBatch) {
  Loader loader(torch_dataset(Numbers()), World(), {.batch_size = 10, .shuffle = false});
  EXPECT_ERROR(epoch_of(loader), "sample 30 is bad");
  EXPECT_EQ(loader.sampler().step(), 4);
}

TEST(Data, ARunningMeanWeighsItsPartsAndHoldsNoGraph) {
  on_each_world([](const World& world) {
    RunningMean mean;
    EXPECT_TRUE(std::isnan(mean.value(world)));
    const at::Tensor weight = at::ones({}, world.device()).requires_grad_();
    mean.add(weight * weight * 2, 3);
    EXPECT_EQ(weight.use_count(), 1);
    if (world.rank() == 0) mean.add(weight * 10);
    EXPECT_DOUBLE_EQ(mean.value(world), ((6.0 * world.size()) + 10) / ((3 * world.size()) + 1));
  });
}

TEST(Memory, CachedMemoryGoesBackToTheSystem) {
  constexpr std::int64_t size = 2 << 20;
  on_threads(1, [](const World&) {});
  // Every second tensor stays, so that malloc keeps the others' memory in whichever arena they are.
  std::vector<at::Tensor> tensors(40);
  for (auto& tensor : tensors) tensor = at::ones({size}, at::kByte);
  std::vector<std::uint8_t*> freed;
  for (std::size_t i = 0; i < tensors.size(); i += 2)
    freed.push_back(std::exchange(tensors[i], {}).data_ptr<std::uint8_t>());
  // Of their own pages, since the size of the whole process also moves for other reasons.
  const auto resident_share = [&] {
    const std::int64_t page = getpagesize();
    std::int64_t resident = 0;
    for (std::uint8_t* const start : freed) {
      const auto offset = static_cast<std::int64_t>(std::bit_cast<std::uintptr_t>(start) % page);
      for (std::int64_t at = page - offset; at < size; at += page) {
        unsigned char flags = 0;
        if (mincore(start + at, 1, &flags) == 0) resident += page * (flags & 1);
      }
    }
    return static_cast<double>(resident) / static_cast<double>(size * std::ssize(freed));
  };
  EXPECT_GT(resident_share(), 0.5);
  release_cached_memory(at::kCPU);
  EXPECT_LT(resident_share(), 0.25);
}

TEST(Loader, ItsThreadsStartNoTeamsAndLeaveOtherThreadsTheirs) {
  struct ThreadCounter : Dataset {
    std::int64_t size() const override { return 4; }
    std::vector<at::Tensor> load(const Share& /*share*/) const override {
      const auto count = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
      };
      const std::int64_t before = count();
      at::ones({1 << 22}).clone();
      return {at::full({1}, count() - before), at::full({1}, at::get_num_threads())};
    }
  };
  const int usual = at::get_num_threads();
  at::set_num_threads(3);
  for (const Batch& batch :
       Loader(std::make_shared<ThreadCounter>(), World(), {.batch_size = 1}, {.threads = 1})) {
    EXPECT_LE(batch.input().item<int>(), 0);
    EXPECT_EQ(batch.target().item<int>(), 1);
  }
  std::jthread([] { EXPECT_EQ(at::get_num_threads(), 3); }).join();
  at::set_num_threads(usual);
}

}  // namespace
}  // namespace inspan::test

// A world of one needs no back end. These give it one anyway, so that one GPU can test NCCL.

#include <iostream>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "comm/cpu_backend.h"
#include "comm/nccl.h"
#include "parallel/reducer.h"
#include "support.h"
#include "transport/shared_memory.h"

namespace inspan::test {
namespace {

World one_rank_with_a_back_end() {
  const c10::Device device = World::from_environment().device();
  const std::chrono::minutes timeout(1);
  keep_nccl_on_this_host();
  Link link = device.is_cpu()
                  ? link_over(share_memory(thread_rendezvous(), "", 0, 1, timeout), 0, 1)
                  : link_over_nccl(c10::make_intrusive<c10d::HashStore>(), 0, 1, device, timeout);
  std::cout << "over " << link.name << '\n';
  return World(std::make_shared<Group>(0, 1, device, std::move(link)));
}

TEST(WorldOfOne, CollectivesLeaveATensorAsItIs) {
  const World world = one_rank_with_a_back_end();
  for (const auto dtype : {at::kFloat, at::kHalf, at::kBFloat16, at::kLong}) {
    const at::Tensor tensor = (9 * noise({1000}, 0)).to(world.device(), dtype);
    const at::Tensor before = tensor.clone();
    for (const Reduce op : {Reduce::sum, Reduce::max}) world.all_reduce(tensor, op);
    world.broadcast(tensor);
    world.barrier();
    EXPECT_TRUE(tensor.equal(before));
  }
  EXPECT_GT(world.communication_time().count(), 0);
}

TEST(WorldOfOne, TheReducerKeepsGradientsAndCompressionRoundsThem) {
  const World world = one_rank_with_a_back_end();
  for (const auto compression : {Precision::fp32, Precision::bf16}) {
    auto model = perceptron();
    model->to(world.device());
    const auto loss = [&] { return model->forward(noise({5, 6}, 0).to(world.device())).sum(); };
    loss().backward();
    const at::Tensor alone = model->parameters()[0].grad().clone();
    GradientReducer reducer(model->parameters(), model->named_parameters().keys(), world,
                            {.compression = compression, .bucket_bytes = 100}, [] {});
    // The buckets are rebuilt after the first.
    for (int step = 0; step < 3; ++step) {
      model->zero_grad();
      const at::Tensor root = loss();
      reducer.prepare_backward({root});
      root.backward();
      EXPECT_TRUE(model->parameters()[0].grad().equal(
          compression == Precision::fp32 ? alone : alone.to(at::kBFloat16).to(at::kFloat)));
    }
  }
}

}  // namespace
}  // namespace inspan::test

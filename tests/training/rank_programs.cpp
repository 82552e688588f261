// Programs that the system tests start as ranks: training_tests NAME [ARGUMENT...]

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "comm/joining.h"
#include "support.h"

namespace inspan::test {
namespace {

using Arguments = std::vector<std::string>;

void say(const std::string& line) {
  std::cout << line + "\n" << std::flush;
}

void hello(const World& world, const Arguments& /*arguments*/) {
  const at::Tensor sum = at::scalar_tensor(world.rank());
  world.all_reduce(sum);
  say(c10::str("rank ", world.rank(), " of ", world.size(), " on ", world.device().type(), " by ",
               world.backend(), ": ", sum.item<int>()));
}

[[noreturn]] void forever(const World& world, const Arguments& /*arguments*/) {
  const at::Tensor tensor = at::zeros({100'000}, world.device());
  world.barrier();
  say(c10::str("ready ", world.rank(), " ", getpid()));
  while (true) world.all_reduce(tensor);
}

// With the store that NCCL's ranks would open.
[[noreturn]] void with_store(const World& world, const Arguments& arguments) {
  Launch launch = read_launch(process_variable);
  launch.id += "store";
  const auto store = open_store(launch, {});
  store->set(c10::str("rank", world.rank()), "here");
  store->wait({"rank0", "rank1"});
  forever(world, arguments);
}

// The model and the loop of test_training.py's Python script.
void as_python(const World& world, const Arguments& /*arguments*/) {
  namespace nn = torch::nn;
  const DistributedDataParallel model(nn::Sequential(nn::Conv2d(3, 4, 3), nn::BatchNorm2d(4),
                                                     nn::Tanh(), nn::Flatten(), nn::Linear(64, 5)),
                                      world);
  load_state(model.module(), load_safetensors("start.safetensors"));
  const State data = load_safetensors("data.safetensors");
  torch::optim::SGD optimizer(model.parameters(), torch::optim::SGDOptions(0.05).momentum(0.9));
  for (int step = 0; step < 50; ++step) {
    const auto own = [&](const char* name) {
      return data.at(name)[step][world.rank()].to(world.device());
    };
    optimizer.zero_grad();
    torch::cross_entropy_loss(model(own("inputs")), own("labels")).backward();
    optimizer.step();
  }
  if (world.rank() == 0) save_safetensors(state_of(model.module()), "ours.safetensors");
}

// All that has state: dropout, BatchNorm, Adam, a schedule, and a scale that overflows at first.
void train(const World& world, const Arguments& arguments) {
  namespace nn = torch::nn;
  torch::manual_seed(world.rank());
  const nn::Sequential layers(nn::Linear(6, 16), nn::BatchNorm1d(16), nn::Dropout(0.2),
                              nn::Linear(16, 2));
  const TrainerOptions options{.epochs = 8,
                               .precision = Precision::fp16,
                               .max_grad_norm = 1,
                               .schedule = linear_decay(160, 10),
                               .checkpoint_folder = arguments.at(2),
                               .checkpoint_steps = 3,
                               .after_step = [&](std::int64_t step, const at::Tensor& /*loss*/) {
                                 if (world.rank() == 0) say(c10::str("step ", step));
                               }};
  const auto criterion = [](const at::Tensor& output, const Batch& batch) {
    return 30 * squared_error(output, batch);
  };
  const auto run = [&](auto& model, const World& replicas, const auto& loss) {
    torch::optim::Adam optimizer(model.parameters(), 0.01);
    Loader loader(regression_data(480), replicas, {.batch_size = 24});
    Trainer(model, optimizer, loss, options).fit(loader);
  };
  if (arguments.at(1) == "pipeline") {
    Pipeline model(layers, world, {.stages = 2, .micro_batches = 2, .cuts = {2}});
    run(model, model.replicas(), criterion);
  } else {
    DistributedDataParallel model(layers, world);
    run(model, world, [&](const Batch& batch) { return criterion(model(batch.input()), batch); });
  }
}

// Rank 1 gets SIGTERM in the step that is named, or in the first validation.
void terminated(const World& world, const Arguments& arguments) {
  const DistributedDataParallel model(perceptron(), world);
  torch::optim::Adam optimizer(model.parameters(), 0.01);
  Loader loader(regression_data(480), world, {.batch_size = 8});
  const auto signal_at = [&](const std::string& moment) {
    if (world.rank() == 1 && moment == arguments.at(2)) std::raise(SIGTERM);
  };
  const auto validate = [&] {
    signal_at("validation");
    return Metrics{{"val_loss", 1.0 / static_cast<double>(loader.epoch())}};
  };
  const auto report_step = [&](const StepReport& report) {
    if (world.rank() == 0)
      say(c10::str("step ", report.step, " ", report.learning_rate, " ",
                   report.grad_norm.item<double>()));
    signal_at(std::to_string(report.step));
    if (arguments.at(2) == "kill" && report.step == 115) std::raise(SIGKILL);
  };
  Trainer(model, optimizer,
          [&](const Batch& batch) { return squared_error(model(batch.input()), batch); },
          {.epochs = 2,
           .schedule = linear_decay(120),
           .checkpoint_folder = arguments.at(1),
           .validate = validate,
           .report_step = report_step,
           .tensorboard_folder = arguments.at(1) + "/events"})
      .fit(loader);
  if (world.rank() == 0) EventWriter(arguments.at(1) + "/events").add_scalar("test_loss", 3, 9);
}

// Every parameter has a gradient by the time that they are averaged.
void average_later(const World& world, const Arguments& /*arguments*/) {
  const DistributedDataParallel model(perceptron(), world, {.find_unused_parameters = true});
  {
    const auto local = model.no_sync();
    (model(at::ones({1, 6}, world.device())).sum() * world.rank()).backward();
  }
  model.average_gradients();
  say(c10::str("gradient ", model.parameters().back().grad().mean().item<double>()));
}

// Prints its resident kilobytes after 1,000 and 10,000 steps.
void long_run(const World& world, const Arguments& /*arguments*/) {
  const DistributedDataParallel model(perceptron(), world, {.bucket_bytes = 300});
  torch::optim::Adam optimizer(model.parameters());
  Loader loader(regression_data(800), world, {.batch_size = 8});
  const auto note_memory = [&](std::int64_t step, const at::Tensor& /*loss*/) {
    if (step != 1000 && step != 10'000) return;
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    say(c10::str("memory ", world.rank(), " ", pages * getpagesize() / 1024));
  };
  Trainer(model, optimizer,
          [&](const Batch& batch) { return squared_error(model(batch.input()), batch); },
          {.epochs = 100, .accumulation = {.micro_batch_size = 2}, .after_step = note_memory})
      .fit(loader);
}

}  // namespace

int run_rank_program(const Arguments& arguments) {
  const std::map<std::string, void (*)(const World&, const Arguments&)> programs{
      {"hello", hello},
      {"forever", forever},
      {"with-store", with_store},
      {"as-python", as_python},
      {"train", train},
      {"terminated", terminated},
      {"average-later", average_later},
      {"long-run", long_run},
      {"read-images", read_images},
      {"load-images", load_images},
      {"tokens", print_tokens},
      {"batches", print_batches},
      {"gradients", save_gradients}};
  const std::string timeout = process_variable("PLAY_TIMEOUT");
  try {
    const auto world = World::from_environment(
        {.timeout = std::chrono::seconds(timeout.empty() ? 100 : std::stoi(timeout))});
    programs.at(arguments.at(0))(world, arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << std::string("error: ") + error.what() + "\n";
    return 1;
  }
}

}  // namespace inspan::test

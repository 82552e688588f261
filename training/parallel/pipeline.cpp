#include "inspan/pipeline.h"

#include <ATen/Functions.h>

#include <deque>

#include "base/error.h"
#include "comm/bytes.h"
#include "comm/group.h"
#include "data/micro_batches.h"
#include "parallel/passes.h"
#include "parallel/stages.h"
#include "state/merging.h"

namespace inspan {
namespace {

// Goes ahead of a tensor: its dtype, whether a gradient has to come back, and its shape. It goes
// from host to host, so that neither stage has to wait for its GPU.
class Label {
 public:
  Label() = default;

  explicit Label(const at::Tensor& tensor) {
    if (tensor.dim() > most_dimensions)
      throw Error("a stage's output can have {} dimensions (got {})", most_dimensions,
                  tensor.dim());
    fields()[0] = static_cast<std::int64_t>(tensor.scalar_type());
    fields()[1] = tensor.requires_grad() ? 1 : 0;
    fields()[2] = tensor.dim();
    std::ranges::copy(tensor.sizes(), fields() + 3);
  }

  const at::Tensor& wire() const { return wire_; }
  bool wants_gradient() const { return fields()[1] != 0; }

  at::Tensor allocate(c10::Device device) const {
    return at::empty(at::IntArrayRef(fields() + 3, fields()[2]),
                     at::device(device).dtype(static_cast<at::ScalarType>(fields()[0])));
  }

 private:
  static constexpr std::int64_t most_dimensions = 13;

  std::int64_t* fields() const { return wire_.data_ptr<std::int64_t>(); }

  at::Tensor wire_ = at::zeros({3 + most_dimensions}, at::kLong);
};

// A stage's traffic with its neighbours. While micro-batches flow both ways, one side's output and
// the other's gradient cross in one call on each side. Apart, both would wait in a send.
class Neighbours {
 public:
  explicit Neighbours(const World& stages)
      : stages_(stages), hosts_(on_hosts(stages)), stage_(stages.rank()) {}

  bool is_first() const { return stage_ == 0; }
  bool is_last() const { return stage_ == stages_.size() - 1; }

  at::Tensor receive_input(const at::Tensor& gradient_to_send = {}) const {
    const Label label;
    hosts_.receive(label.wire(), stage_ - 1);
    const at::Tensor input = label.allocate(stages_.device());
    stages_.send_receive(gradient_to_send, stage_ - 1, input, stage_ - 1);
    return input.requires_grad_(label.wants_gradient());
  }

  void send_output(const at::Tensor& output, const at::Tensor& gradient_to_receive = {}) const {
    hosts_.send(Label(output).wire(), stage_ + 1);
    stages_.send_receive(output, stage_ + 1, gradient_to_receive, stage_ + 1);
  }

  void swap_gradients(const at::Tensor& to_send, const at::Tensor& to_receive) const {
    stages_.send_receive(to_send, stage_ - 1, to_receive, stage_ + 1);
  }

 private:
  const World& stages_;
  World hosts_;
  int stage_;
};

// One stage's part in one step.
class Step {
 public:
  Step(torch::nn::Sequential layers, const Replica& replica, const World& stages,
       const Criterion& criterion, std::vector<Batch> parts, LossTally& tally)
      : layers_(std::move(layers)),
        replica_(replica),
        neighbours_(stages),
        criterion_(criterion),
        parts_(std::move(parts)),
        tally_(tally),
        lead_(std::min<std::size_t>(stages.size() - stages.rank() - 1, parts_.size())) {}

  void run() {
    at::Tensor for_previous;
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const at::Tensor output = forward(parts_[k], std::exchange(for_previous, {}));
      const at::Tensor gradient = k < lead_ ? at::Tensor() : room_for_gradient();
      if (!neighbours_.is_last()) neighbours_.send_output(output, gradient);
      if (k >= lead_) for_previous = backward(gradient);
    }
    neighbours_.swap_gradients(for_previous, {});
    while (!under_way_.empty()) {
      const at::Tensor gradient = room_for_gradient();
      neighbours_.swap_gradients({}, gradient);
      neighbours_.swap_gradients(backward(gradient), {});
    }
  }

 private:
  struct Pass {
    at::Tensor input;   // if the stage before waits for its gradient
    at::Tensor output;  // on the last stage, the loss
  };

  at::Tensor forward(const Batch& part, const at::Tensor& gradient_to_send) {
    Pass pass;
    at::Tensor input = neighbours_.is_first() ? part.input().to(replica_.world().device())
                                              : neighbours_.receive_input(gradient_to_send);
    // The first layer may work in place, which a leaf does not allow.
    if (!neighbours_.is_first() && input.requires_grad())
      pass.input = std::exchange(input, input.clone());
    pass.output = layers_->forward(input);
    if (neighbours_.is_last()) {
      Batch here = part;
      for (auto& tensor : here.tensors) tensor = tensor.to(replica_.world().device());
      pass.output = tally_.add(criterion_(pass.output, here), here);
    }
    return under_way_.emplace_back(std::move(pass)).output;
  }

  // For the oldest pass. Undefined if none will come.
  at::Tensor room_for_gradient() const {
    const at::Tensor& output = under_way_.front().output;
    if (neighbours_.is_last() || !output.requires_grad()) return {};
    return at::empty(output.sizes(), output.options());
  }

  at::Tensor backward(const at::Tensor& gradient) {
    const Pass pass = std::move(under_way_.front());
    under_way_.pop_front();
    const Autocast off(replica_.world().device(), Precision::fp32);
    if (++finished_ == parts_.size()) replica_.prepare_backward({pass.output});
    if (pass.output.requires_grad()) pass.output.backward(gradient);
    if (!pass.input.defined()) return {};
    return pass.input.grad().defined() ? pass.input.grad() : at::zeros_like(pass.input);
  }

  torch::nn::Sequential layers_;
  const Replica& replica_;
  Neighbours neighbours_;
  const Criterion& criterion_;
  std::vector<Batch> parts_;
  LossTally& tally_;
  std::size_t lead_;  // forward passes before the first backward one
  std::deque<Pass> under_way_;
  std::size_t finished_ = 0;
};

World own_pipeline(const World& world, const PipelineOptions& options) {
  const int stages = options.stages == 0 ? world.size() : options.stages;
  if (stages < 1 || world.size() % stages != 0)
    throw Error("{} ranks cannot form pipelines of {} stages", world.size(), stages);
  if (options.micro_batches < 1)
    throw Error("micro_batches must be at least 1 (got {})", options.micro_batches);
  return stages == world.size() ? world : world.split(world.rank() / stages);
}

// Stages take their passes at different times, and replicas may take different numbers of them.
void check_stage(const torch::nn::Module& layers, const World& world) {
  fail_together(world, [&] {
    if (has_sync_batch_norm(layers))
      throw Error("a pipeline cannot have SyncBatchNorm; use BatchNorm or GroupNorm");
  });
}

}  // namespace

Pipeline::Pipeline(const torch::nn::Sequential& model, const World& world,
                   const PipelineOptions& options)
    : world_(world),
      stages_(own_pipeline(world, options)),
      layers_(cut_stage(model, options.cuts, stages_)),
      replica_(layers_.ptr(), world.split(stages_.rank()), options.data_parallel),
      options_(options) {
  check_stage(*layers_, world);
}

Pipeline::Pipeline(const std::function<torch::nn::Sequential(int)>& make_stage, const World& world,
                   const PipelineOptions& options)
    : world_(world),
      stages_(own_pipeline(world, options)),
      layers_(renumber_stage(make_stage(stages_.rank()), stages_)),
      replica_(layers_.ptr(), world.split(stages_.rank()), options.data_parallel),
      options_(options) {
  check_stage(*layers_, world);
}

at::Tensor Pipeline::forward_backward(const Batch& batch, const Criterion& criterion,
                                      const GradScaler* scaler) {
  auto parts = cut_evenly(batch, options_.micro_batches);
  drop_gradients(parameters());
  LossTally tally(batch, scaler, options_.count_terms, replicas());
  Step(layers_, replica_, stages_, criterion, std::move(parts), tally).run();
  replica_.check_averaged();
  const at::Tensor loss = tally.mean().defined()
                              ? tally.mean()
                              : at::empty({}, at::device(world_.device()).dtype(at::kFloat));
  stages_.broadcast(loss, stages_.size() - 1);
  return loss;
}

at::Tensor Pipeline::forward(const at::Tensor& input) {
  const at::NoGradGuard no_graph;
  const Neighbours neighbours(stages_);
  std::vector<at::Tensor> outputs;
  for (const Batch& part : cut_evenly({.tensors = {input}}, options_.micro_batches)) {
    const at::Tensor output = layers_->forward(
        neighbours.is_first() ? part.input().to(world_.device()) : neighbours.receive_input());
    if (neighbours.is_last()) {
      outputs.push_back(output);
    } else {
      neighbours.send_output(output.detach());
    }
  }
  at::Tensor whole = neighbours.is_last() ? at::cat(outputs) : at::Tensor();
  const Label label = neighbours.is_last() ? Label(whole) : Label();
  on_hosts(stages_).broadcast(label.wire(), stages_.size() - 1);
  if (!neighbours.is_last()) whole = label.allocate(world_.device());
  stages_.broadcast(whole, stages_.size() - 1);
  return whole;
}

State Pipeline::gather_weights() const {
  return merge_on_rank_0(replicas().rank() == 0 ? state_of(module()) : State(), world_);
}

}  // namespace inspan

#include "parallel/reducer.h"

#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <torch/csrc/distributed/c10d/reducer.hpp>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "comm/group.h"

namespace inspan {
namespace {

using Future = c10::ivalue::Future;

class AveragingHook final : public c10d::CppCommHookInterface<World> {
 public:
  AveragingHook(const World& world, Precision compression, std::function<void()> after_last)
      : CppCommHookInterface(world),
        compression_(compression),
        after_last_(std::move(after_last)) {}

  c10::intrusive_ptr<Future> runHook(c10d::GradBucket& bucket) override {
    if (!bucket.isLast()) return average(bucket.getBuffer(), true);
    c10::intrusive_ptr<Future> result;
    {
      // Nothing is left to overlap with. A CPU rank saves waking its other thread.
      const Stopwatch::Span waiting(*state_.group().waiting);
      result = average(bucket.getBuffer(), !state_.device().is_cpu());
      result->waitAndThrow();
    }
    after_last_();
    return result;
  }

 private:
  c10::intrusive_ptr<Future> average(const at::Tensor& gradients, bool is_async) const {
    const bool shrinks = compression_ != Precision::fp32 && gradients.element_size() > 2;
    const auto dtype = compression_ == Precision::fp16 ? at::kHalf : at::kBFloat16;
    std::vector wire{shrinks ? gradients.to(dtype) : gradients};
    const auto work = state_.group().link.backend->allreduce(
        wire, {.reduceOp = c10d::ReduceOp::AVG, .asyncOp = is_async});
    auto averaged =
        work ? work->getFuture() : c10::make_intrusive<Future>(c10::ListType::ofTensors());
    if (!work) averaged->markCompleted(wire);
    if (!shrinks) return averaged;
    // On a GPU this runs on a stream that has waited for NCCL's, and the new future waits for it.
    return averaged->then(
        [gradients](Future& done) {
          return c10::IValue(gradients.copy_(done.value().toTensorVector().at(0)));
        },
        c10::TensorType::get());
  }

  Precision compression_;
  std::function<void()> after_last_;
};

c10::intrusive_ptr<c10d::ProcessGroup> process_group_of(const Group& group) {
  using Type = c10d::ProcessGroup::BackendType;
  const Type type = group.device.is_cuda() ? Type::NCCL : Type::CUSTOM;
  auto result = c10::make_intrusive<c10d::ProcessGroup>(group.rank, group.size);
  result->setBackend(group.device.type(), type, group.link.backend);
  result->setDefaultBackend(type);
  return result;
}

// The constructor changes between releases of LibTorch, which have added arguments at its end.
template <typename Reducer, typename... Arguments>
std::shared_ptr<Reducer> make_reducer(const Arguments&... arguments) {
  using Limits = std::vector<std::int64_t>;
  if constexpr (std::is_constructible_v<Reducer, Arguments..., Limits>) {
    return std::make_shared<Reducer>(arguments..., Limits());
  } else {
    return std::make_shared<Reducer>(arguments...);
  }
}

// A backward pass through it reaches each input, and adds nothing to its gradient.
struct ZeroGradientLink : torch::autograd::Function<ZeroGradientLink> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs) {
    context->saved_data["inputs"] = static_cast<std::int64_t>(inputs.size());
    return inputs.front().new_zeros({});
  }

  static std::vector<at::Tensor> backward(torch::autograd::AutogradContext* context,
                                          const std::vector<at::Tensor>& /*gradients*/) {
    return std::vector<at::Tensor>(context->saved_data["inputs"].toInt());
  }
};

class IgnoredWarnings final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

class GradientReducer::Core : public c10d::Reducer {
 public:
  using Reducer::Reducer;

  // reset_state() would also rebuild the buckets, which is a collective.
  void expect_no_backward() {
    const std::scoped_lock lock(mutex_);
    expect_autograd_hooks_ = false;
  }

  // The buckets are rebuilt once, in the order in which gradients came in the first pass.
  void forget_order_of_gradients() {
    const std::scoped_lock lock(mutex_);
    rebuilt_params_.clear();
    rebuilt_param_indices_.clear();
  }
};

GradientReducer::GradientReducer(std::vector<at::Tensor> parameters, std::vector<std::string> names,
                                 const World& world, const DataParallelOptions& options,
                                 std::function<void()> after_last)
    : parameters_(std::move(parameters)), names_(std::move(names)) {
  const std::int64_t first_bytes =
      std::min<std::int64_t>(options.bucket_bytes, c10d::kDefaultFirstBucketBytes);
  // Gradients come about in reverse. After one step, the reducer goes by the order that it saw.
  auto buckets = std::get<0>(c10d::compute_bucket_assignment_by_size(
      parameters_,
      {static_cast<std::size_t>(first_bytes), static_cast<std::size_t>(options.bucket_bytes)}));
  std::ranges::reverse(buckets);
  // Gradients are not views of the buckets, since Optimizer::zero_grad throws on views.
  reducer_ =
      make_reducer<Core>(parameters_, buckets, process_group_of(world.group()),
                         /*expect_sparse_gradients=*/std::vector<bool>(), options.bucket_bytes,
                         options.find_unused_parameters, /*gradient_as_bucket_view=*/false,
                         std::unordered_map<std::size_t, std::string>(), first_bytes,
                         /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false);
  reducer_->register_comm_hook(
      std::make_unique<AveragingHook>(world, options.compression, std::move(after_last)));
}

void GradientReducer::prepare_backward(const std::vector<at::Tensor>& outputs) {
  check_averaged();
  reducer_->rebuild_buckets();
  reducer_->prepare_for_backward(outputs);
}

void GradientReducer::cancel_backward() {
  reducer_->expect_no_backward();
}

void GradientReducer::check_averaged() const {
  try {
    reducer_->check_finalized();
  } catch (const c10::Error& error) {
    throw_unused(error.msg());
  }
}

// LibTorch's own words are for Python, and end with the parameters' numbers.
void GradientReducer::throw_unused(std::string_view complaint) const {
  const auto list = std::min(complaint.find("did not receive grad for rank"), complaint.size());
  const auto line = split(complaint.substr(list), '\n').front();
  std::vector<std::string> unused;
  for (const auto word : split(line.substr(line.find(':') + 1), ' ')) {
    const auto index = parse_integer(word).value_or(-1);
    if (index >= 0 && index < std::ssize(names_) && unused.size() < 8)
      unused.push_back(names_[index]);
  }
  throw Error(
      "the last backward pass gave no gradient to {}, so the ranks' gradients were not averaged; "
      "freeze what is never used, or set find_unused_parameters",
      unused.empty() ? "some parameters" : join(unused, ", "));
}

void GradientReducer::average_now() {
  const at::AutoGradMode with_graph(true);
  std::vector<at::Tensor> used = parameters_;
  std::erase_if(used, [](const at::Tensor& parameter) { return !parameter.grad().defined(); });
  // Even a rank with no gradient at all has to take part.
  const at::Tensor root =
      ZeroGradientLink::apply(at::TensorList(used.empty() ? parameters_ : used));
  {
    // This graph says nothing of the model's, so the reducer's advice to drop
    // find_unused_parameters would be wrong.
    IgnoredWarnings ignored;
    const c10::WarningUtils::WarningHandlerGuard quietly(&ignored);
    prepare_backward({root});
    root.backward();
  }
  // Buckets in this pass's order would keep the real passes from overlapping.
  reducer_->forget_order_of_gradients();
  check_averaged();
}

}  // namespace inspan

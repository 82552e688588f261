#include "inspan/world.h"

#include <ATen/Functions.h>

#include "base/error.h"
#include "comm/cpu_backend.h"
#include "comm/group.h"

namespace inspan {
namespace {

// A tensor as the back ends take it: contiguous, on the world's device, and of a dtype they know.
class StagedTensor {
 public:
  StagedTensor(const at::Tensor& tensor, c10::Device device, const char* call) : original_(tensor) {
    if (!tensor.defined()) throw Error("{} got an undefined tensor", call);
    if (tensor.layout() != at::kStrided) throw Error("{} takes only dense tensors", call);
    is_copy_ =
        tensor.device() != device || !tensor.is_contiguous() || tensor.is_conj() || tensor.is_neg();
    dense_ = tensor.requires_grad() ? tensor.detach() : tensor;
    if (is_copy_) dense_ = at::empty(tensor.sizes(), tensor.options().device(device)).copy_(dense_);
    wire = {wire_form(dense_)};
  }

  static at::Tensor wire_form(const at::Tensor& dense) {
    if (element_of(dense.scalar_type())) return dense;
    return dense.is_complex() ? at::view_as_real(dense) : dense.reshape(-1).view(at::kByte);
  }

  void unpack() const {
    if (is_copy_) original_.detach().copy_(dense_);
  }

  std::vector<at::Tensor> wire;

 private:
  at::Tensor original_;
  at::Tensor dense_;
  bool is_copy_ = false;
};

c10d::ReduceOp reduction_for(const at::Tensor& tensor, Reduce op) {
  const bool is_linear = op == Reduce::sum || op == Reduce::mean;
  const bool is_known = element_of(tensor.scalar_type()) || (tensor.is_complex() && is_linear);
  if (!is_known || (op == Reduce::mean && !tensor.is_floating_point() && !tensor.is_complex())) {
    throw Error("cannot take the {} of {} tensors; convert them first", name_of(op),
                c10::toString(tensor.scalar_type()));
  }
  return {static_cast<c10d::ReduceOp::RedOpType>(op)};
}

void check_rank(const Group& group, int rank, const char* call) {
  if (rank < 0 || rank >= group.size)
    throw Error("{} names rank {}, but the ranks are 0 to {}", call, rank, group.size - 1);
}

// On a GPU the call goes to NCCL's own stream, which waits for the current one, and waiting for it
// only makes the current stream wait in turn.
template <typename Options, typename Call>
void communicate(const Group& group, Options options, const Call& call) {
  if (!group.link.backend) return;
  const Stopwatch::Span waiting(*group.waiting);
  options.asyncOp = !group.device.is_cpu();
  if (const auto work = call(*group.link.backend, options)) work->wait();
}

}  // namespace

World::World() : group_(std::make_shared<Group>()) {}

World::World(std::shared_ptr<Group> group) : group_(std::move(group)) {}

int World::rank() const {
  return group_->rank;
}

int World::size() const {
  return group_->size;
}

at::Device World::device() const {
  return group_->device;
}

std::string World::backend() const {
  return group_->link.name;
}

void World::all_reduce(const at::Tensor& tensor, Reduce op) const {
  StagedTensor staged(tensor, size() == 1 && tensor.defined() ? tensor.device() : device(),
                      "all_reduce");
  communicate(
      *group_, c10d::AllreduceOptions{.reduceOp = reduction_for(tensor, op)},
      [&](auto& backend, auto& options) { return backend.allreduce(staged.wire, options); });
  staged.unpack();
}

void World::broadcast(const at::Tensor& tensor, int root) const {
  check_rank(*group_, root, "broadcast");
  StagedTensor staged(tensor, device(), "broadcast");
  communicate(*group_, c10d::BroadcastOptions{.rootRank = root}, [&](auto& backend, auto& options) {
    return backend.broadcast(staged.wire, options);
  });
  if (rank() != root) staged.unpack();
}

at::Tensor World::all_gather(const at::Tensor& tensor) const {
  StagedTensor staged(tensor, device(), "all_gather");
  if (size() == 1) return tensor.detach().unsqueeze(0).clone(at::MemoryFormat::Contiguous);
  auto shape = tensor.sizes().vec();
  shape.insert(shape.begin(), size());
  const at::Tensor all = at::empty(shape, tensor.options().device(device()));
  at::Tensor wire = StagedTensor::wire_form(all);
  communicate(*group_, c10d::AllgatherOptions(), [&](auto& backend, auto& options) {
    return backend._allgather_base(wire, staged.wire[0], options);
  });
  return all.to(tensor.device());
}

at::Tensor World::reduce_scatter(const at::Tensor& tensor, Reduce op) const {
  StagedTensor staged(tensor, device(), "reduce_scatter");
  const c10d::ReduceScatterOptions reduction{.reduceOp = reduction_for(tensor, op)};
  if (tensor.dim() == 0 || tensor.size(0) % size() != 0) {
    throw Error("reduce_scatter needs a first dimension that divides by {} ranks (got shape {})",
                size(), c10::str(tensor.sizes()));
  }
  if (size() == 1) return tensor.detach().clone(at::MemoryFormat::Contiguous);
  auto shape = tensor.sizes().vec();
  shape[0] /= size();
  const at::Tensor part = at::empty(shape, tensor.options().device(device()));
  at::Tensor wire = StagedTensor::wire_form(part);
  communicate(*group_, reduction, [&](auto& backend, auto& options) {
    return backend._reduce_scatter_base(wire, staged.wire[0], options);
  });
  return part.to(tensor.device());
}

void World::barrier() const {
  communicate(*group_, c10d::BarrierOptions{.device_ids = {device().index()}},
              [](auto& backend, auto& options) { return backend.barrier(options); });
}

void World::send(const at::Tensor& tensor, int to) const {
  if (!tensor.defined()) throw Error("send got an undefined tensor");
  send_receive(tensor, to, {}, 0);
}

void World::receive(const at::Tensor& tensor, int from) const {
  if (!tensor.defined()) throw Error("receive got an undefined tensor");
  send_receive({}, 0, tensor, from);
}

void World::send_receive(const at::Tensor& outgoing, int to, const at::Tensor& incoming,
                         int from) const {
  const auto wrap = [&](const at::Tensor& tensor, int peer, const char* call) {
    if (!tensor.defined()) return std::optional<StagedTensor>();
    check_rank(*group_, peer, call);
    if (peer == rank()) throw Error("{} on rank {} names that rank itself", call, peer);
    return std::make_optional<StagedTensor>(tensor, device(), call);
  };
  auto sent = wrap(outgoing, to, "send");
  auto received = wrap(incoming, from, "receive");
  if (!sent && !received) return;
  {
    // Even a lone one is batched: NCCL puts other sends on another communicator, where a batched
    // receive would never see them.
    const Stopwatch::Span waiting(*group_->waiting);
    c10d::Backend& backend = *group_->link.backend;
    backend.startCoalescing();
    if (sent) backend.send(sent->wire, to, 0);
    if (received) backend.recv(received->wire, from, 0);
    if (const auto work = backend.endCoalescing()) work->wait();
  }
  if (received) received->unpack();
}

World World::split(int color) const {
  const at::Tensor colors = all_gather(at::scalar_tensor(color, at::kInt));
  std::vector<int> members;
  int own = 0;
  for (int peer = 0; peer < size(); ++peer) {
    if (peer == rank()) own = static_cast<int>(members.size());
    if (colors.const_data_ptr<int>()[peer] == color) members.push_back(peer);
  }
  const auto part_of = [&](const Group& whole) {
    auto part =
        std::make_shared<Group>(own, static_cast<int>(members.size()), whole.device,
                                size() == 1 ? Link() : whole.link.split(members), whole.waiting);
    part->ranks_are_threads = whole.ranks_are_threads;
    return part;
  };
  const auto part = part_of(*group_);
  if (group_->host) part->host = part_of(*group_->host);
  return World(part);
}

std::chrono::duration<double> World::communication_time() const {
  return group_->waiting->total();
}

}  // namespace inspan

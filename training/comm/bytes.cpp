#include "comm/bytes.h"

#include <ATen/Functions.h>

#include <algorithm>

#include "base/error.h"

namespace inspan {
namespace {

// Each piece passes through the device, whose memory may be nearly full.
void for_each_piece(std::string& bytes, const std::function<void(const at::Tensor&)>& move) {
  constexpr std::size_t piece = 16 << 20;
  for (std::size_t start = 0; start < bytes.size(); start += piece) {
    const auto size = static_cast<std::int64_t>(std::min(piece, bytes.size() - start));
    move(at::from_blob(bytes.data() + start, {size}, at::kByte));
  }
}

at::Tensor length_of(const std::string& bytes) {
  return at::scalar_tensor(static_cast<std::int64_t>(bytes.size()), at::kLong);
}

std::string broadcast_from(int root, const World& world, std::string bytes) {
  if (world.size() == 1) return bytes;
  const at::Tensor length = length_of(bytes);
  world.broadcast(length, root);
  bytes.resize(length.item<std::int64_t>());
  for_each_piece(bytes, [&](const at::Tensor& piece) { world.broadcast(piece, root); });
  return bytes;
}

}  // namespace

at::Tensor tensor_from_bytes(std::string_view bytes) {
  at::Tensor tensor = at::empty({static_cast<std::int64_t>(bytes.size())}, at::kByte);
  std::ranges::copy(bytes, static_cast<char*>(tensor.data_ptr()));
  return tensor;
}

std::string_view bytes_in(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

std::string broadcast_bytes(const World& world, std::string bytes) {
  return broadcast_from(0, world, std::move(bytes));
}

std::vector<std::string> gather_bytes(const World& world, std::string bytes) {
  const at::Tensor lengths = world.all_gather(length_of(bytes));
  if (world.rank() != 0) {
    for_each_piece(bytes, [&](const at::Tensor& piece) { world.send(piece, 0); });
    return {};
  }
  std::vector<std::string> all(world.size());
  all[0] = std::move(bytes);
  for (int peer = 1; peer < world.size(); ++peer) {
    all[peer].resize(lengths[peer].item<std::int64_t>());
    for_each_piece(all[peer], [&](const at::Tensor& piece) { world.receive(piece, peer); });
  }
  return all;
}

std::string message_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
}

void fail_together(const World& world, const std::function<void()>& work) {
  std::exception_ptr failure;
  std::string message;
  try {
    work();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    message = message_of(error);
  }
  const at::Tensor first = at::scalar_tensor(failure ? world.rank() : world.size(), at::kInt);
  world.all_reduce(first, Reduce::min);
  if (first.item<int>() == world.size()) return;
  message = broadcast_from(first.item<int>(), world, message);
  if (failure) std::rethrow_exception(failure);
  throw Error("{}", message);
}

void on_rank_0(const World& world, const std::function<void()>& work) {
  fail_together(world, [&] {
    if (world.rank() == 0) work();
  });
}

void check_same_on_all_ranks(const World& world, const std::string& text,
                             std::string_view subject) {
  const std::string first = broadcast_bytes(world, text);
  fail_together(world, [&] {
    if (text != first) throw Error("rank {} has other {} than rank 0", world.rank(), subject);
  });
}

}  // namespace inspan

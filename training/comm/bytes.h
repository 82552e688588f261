#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "inspan/world.h"

// Collectives for bytes of any length.
namespace inspan {

at::Tensor tensor_from_bytes(std::string_view bytes);
// Of a contiguous CPU tensor, for as long as it lives.
std::string_view bytes_in(const at::Tensor& tensor);

std::string broadcast_bytes(const World& world, std::string bytes);
// By rank on rank 0, and empty on the others.
std::vector<std::string> gather_bytes(const World& world, std::string bytes);

// Without the stack trace that LibTorch appends.
std::string message_of(const std::exception& error);

// If `work` throws on any rank, all throw: those with their own error, and the others with that of
// the first. `work` must not communicate.
void fail_together(const World& world, const std::function<void()>& work);
// As fail_together, where only rank 0 has work.
void on_rank_0(const World& world, const std::function<void()>& work);

// Throws on all ranks unless `text`, which describes their `subject`, is the same on all.
void check_same_on_all_ranks(const World& world, const std::string& text, std::string_view subject);

}  // namespace inspan

#include "jobs/launch/remedy.h"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "base/text.h"

namespace inspan {
namespace {

bool says_any(const RankFailure& failure, std::initializer_list<const char*> signs) {
  const std::string text =
      lowercase(failure.exception.empty() ? failure.last_line : failure.exception);
  return std::ranges::any_of(signs, [&](const char* sign) { return contains(text, sign); });
}

}  // namespace

bool ran_out_of_gpu_memory(std::span<const RankFailure> failures) {
  return !failures.empty() &&
         says_any(first_cause(failures),
                  {"cuda out of memory", "cuda error: out of memory", "cublas_status_alloc_failed",
                   "cuda_error_out_of_memory", "resource_exhausted: out of memory",
                   "oom when allocating"});
}

std::optional<std::string> remedy_for(const RankFailure& failure, const Command& command) {
  const auto says = [&](std::initializer_list<const char*> signs) {
    return says_any(failure, signs);
  };
  if (ran_out_of_gpu_memory({&failure, 1})) {
    return "the GPU is out of memory: lower the batch size, use mixed precision, or ask for a "
           "larger GPU with --min-memory";
  }
  if (says({"invalid device ordinal", "invalid device id", "invalid device index",
            "but your machine only has", "but torch.cuda.device_count() is",
            "but this trial has"})) {
    return "it asks for a GPU that it does not have: a job sees only its leased GPUs, numbered "
           "from cuda:0; Inspan picks them, so a list or queue of GPU numbers can go";
  }
  if (says({"busy or unavailable"})) {
    return "a GPU in exclusive-process mode takes one process: have each rank use only its own "
           "GPU, "
           "and keep loader workers off it";
  }
  if (failure.oom_killed) {
    return "the kernel's OOM killer ended it, for lack of host memory: use fewer loader workers, "
           "or keep less data in memory";
  }
  if (failure.status.signal == SIGBUS ||
      (says({"bus error", "shared memory", "</torch_", "/dev/shm"}) &&
       !says({"out of resource", "cuda"}))) {
    return "/dev/shm is probably full: use fewer loader workers, or enlarge it (in Docker, "
           "--shm-size)";
  }
  if (says({"address already in use", "eaddrinuse"})) {
    return "the port is in use: on one node, drop --master-port and any port fixed in the script "
           "(under --single, set it to INSPAN_PORT); on several, choose another";
  }
  if (says({"master_port expected, but not set", "master_addr expected, but not set"})) {
    return "a script that starts its own ranks has to set MASTER_ADDR and MASTER_PORT; "
           "INSPAN_PORT holds a free port";
  }
  if (says({"no module named"})) {
    const bool is_python = command.program.filename().string().starts_with("python");
    return fmt::format("install the module, or activate the environment that has it{}",
                       is_python ? "; this job ran " + command.program.string() : "");
  }
  return std::nullopt;
}

}  // namespace inspan

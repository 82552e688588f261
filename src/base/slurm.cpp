#include "base/slurm.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace inspan {
namespace {

// Whether `task`, the process that srun has started, is a session in which somebody typed our
// command. If it cannot be seen, we assume so.
bool is_terminal_session(const std::string& task) {
  if (task == std::to_string(getpid())) return false;
  std::error_code unseen;
  const auto input = std::filesystem::read_symlink("/proc/" + task + "/fd/0", unseen);
  return unseen || input.parent_path() == "/dev/pts";
}

}  // namespace

bool is_task_of_srun(const std::function<std::string(const char*)>& variable) {
  // A batch script has SLURM_PROCID and SLURM_NTASKS too, but no step.
  const std::string tasks = variable("SLURM_STEP_NUM_TASKS");
  if (tasks.empty() || tasks == "1") return false;
  // Under "srun --pty bash", only the first task runs what the user types. SLURM_PTY_PORT alone
  // does not tell, since the tasks of an srun that is typed there inherit it.
  return variable("SLURM_PTY_PORT").empty() || variable("SLURM_PROCID") != "0" ||
         !is_terminal_session(variable("SLURM_TASK_PID"));
}

std::string first_host(std::string_view slurm_list) {
  std::string host;
  for (std::size_t at = 0; at < slurm_list.size() && slurm_list[at] != ','; ++at) {
    if (slurm_list[at] != '[') {
      host += slurm_list[at];
      continue;
    }
    host += slurm_list.substr(at + 1, slurm_list.find_first_of("-,]", at) - at - 1);
    at = std::min(slurm_list.find(']', at), slurm_list.size());
  }
  return host;
}

int port_of_step(std::int64_t job, std::int64_t step) {
  return static_cast<int>(12'000 + (((static_cast<std::uint64_t>(job) * 31) + step) % 8000));
}

}  // namespace inspan

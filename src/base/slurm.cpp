#include "base/slurm.h"

#include <algorithm>

namespace inspan {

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

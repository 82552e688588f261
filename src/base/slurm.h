#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// Where the ranks of an srun step meet.
namespace inspan {

// Whether this process is one of several copies that srun has started to work together. `variable`
// gives a variable's value, or an empty string.
bool is_task_of_srun(const std::function<std::string(const char* name)>& variable);

// "gpu03" of "gpu[03-06,09],cpu1".
std::string first_host(std::string_view slurm_list);

// The same on every node, apart for jobs and steps that share one, and below our own range.
int port_of_step(std::int64_t job, std::int64_t step);

}  // namespace inspan

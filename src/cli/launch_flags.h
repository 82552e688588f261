#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "job/job.h"
#include "lease/pool.h"

namespace inspan {

// The options that `run` and `tune` share.
struct LaunchFlags {
  std::optional<std::size_t> gpus;
  std::optional<std::string> devices;
  bool single = false;
  bool cpu = false;

  void add_to(CLI::App& parser);
  PoolOptions pool_options() const;
  JobOptions job_options(std::span<const std::string> command, const Pool& pool) const;
};

// Accepts a whole number from 1.
CLI::Validator is_count();

// The one line that says when cores stand in for GPUs.
std::optional<std::string> cpu_notice(const Pool& pool, bool asked_for);

}  // namespace inspan

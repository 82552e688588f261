#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "jobs/diagnose/finding.h"
#include "jobs/doctor/check.h"

// What `why` and `doctor` print. A `width` of 0 breaks no line.
namespace inspan {

std::vector<std::string> diagnosis_lines(const Diagnosis& diagnosis, std::size_t width);

std::vector<std::string> check_lines(std::span<const Check> checks, std::size_t width);
std::string checks_json(std::span<const Check> checks);

}  // namespace inspan

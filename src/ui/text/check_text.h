#pragma once

#include <string>

#include "tuning/loop/trial_check.h"

// What `inspan tune --check` has found.
namespace inspan {

std::string check_text(const TrialCheck& check, const std::string& metric);
Json check_json(const TrialCheck& check, const std::string& metric);

}  // namespace inspan

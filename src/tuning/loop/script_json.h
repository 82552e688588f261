#pragma once

#include "base/json.h"
#include "tuning/study/trial.h"

// Trials as the Python package reads them.
namespace inspan {

// By name, each with its distribution and the value that Optuna would store.
Json settings_for_script(std::span<const Setting> settings);
Settings settings_from_script(const Json& settings);

Json trial_for_script(const Trial& trial);

}  // namespace inspan

#pragma once

#include <string>

#include "tuning/study/location.h"

namespace inspan {

// `inspan study delete`. Unless it `is_confirmed`, it asks on standard input. Returns the exit
// status.
int delete_named_study(const Location& location, const std::string& name, bool is_confirmed);

}  // namespace inspan

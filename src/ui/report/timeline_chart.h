#pragma once

#include <string>

#include "tuning/study/catalog.h"

namespace inspan {

// Which trial ran when on each device, as HTML. Empty if none has started.
std::string timeline_chart(const StudyResults& results);

}  // namespace inspan

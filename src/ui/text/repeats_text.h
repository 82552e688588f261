#pragma once

#include <span>
#include <string>

#include "tuning/study/repeats.h"
#include "ui/text/table.h"

// What `inspan study repeat` shows.
namespace inspan {

std::string repeats_verdict(const StudyResults& search, const Repeats& repeats);
// With its heading.
std::vector<Row> repeats_rows(const StudyResults& search, const Repeats& repeats);
std::string repeats_text(const StudyResults& search, std::span<const Repeats> all);
// `runs` is the name of the study that has the runs.
Json repeats_json(const StudyResults& search, const std::string& runs,
                  std::span<const Repeats> all);

}  // namespace inspan

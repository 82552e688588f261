#pragma once

#include <string>
#include <vector>

#include "tuning/study/catalog.h"

// How a search differs from the study that it would resume. All of it needs a transaction.
namespace inspan {

// "best" or "last".
const char* result_word(const StudyDefinition& definition);

// Throws a UsageError unless `mode` allows every difference. Returns those that there are in the
// space and the constraints, in words.
std::vector<std::string> require_resumable(Database& database, const StoredStudy& study,
                                           const StudyDefinition& definition, StartMode mode);

// Whether it has run the same command for the same objectives, but for the parameters.
bool is_relative(const StoredStudy& study, const StudyDefinition& definition);

// Judges the complete trials again, by their stored metrics, if the constraints have changed.
void adopt_constraints(Database& database, const StoredStudy& study,
                       const StudyDefinition& definition);

// Notes in its record that the trials so far have run the command that it has now.
void remember_command(Database& database, StoredStudy& study);

// As the study's record has them.
Json constraint_texts(std::span<const Constraint> constraints);

}  // namespace inspan

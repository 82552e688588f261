#pragma once

#include "recipes/squad/squad_plan.h"

namespace inspan {

// A collective. The ranks share the windows of the predict file, and rank 0 writes the predictions.
// Returns their scores on rank 0, if the file has answers, and else null.
Json answer_questions(const SquadPlan& plan, const World& world);

// Such as "exact=74.5 f1=77.7".
std::string scores_line(const Json& scores);

}  // namespace inspan

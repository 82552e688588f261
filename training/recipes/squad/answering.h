#pragma once

#include "recipes/squad/squad_plan.h"
#include "squad/predictions.h"

namespace inspan {

// A collective. The ranks share the windows of the predict file, and only rank 0 gets the answers.
std::optional<Answers> answer_questions(const SquadPlan& plan, const World& world);

// Such as "exact=74.5 f1=77.7".
std::string scores_line(const Json& scores);

}  // namespace inspan

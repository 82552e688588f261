#pragma once

#include "recipes/squad/squad_plan.h"

namespace inspan {

// One rank's whole part, whichever of training, predicting and scoring the settings ask for.
void run_squad(SquadSettings settings);

void train_squad(const SquadPlan& plan, const World& world);

}  // namespace inspan

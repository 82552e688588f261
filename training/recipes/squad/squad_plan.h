#pragma once

#include <memory>
#include <optional>

#include "recipes/squad/pretrained.h"
#include "recipes/squad/squad_settings.h"
#include "recipes/squad/window_dataset.h"

namespace inspan {

// All that a run needs, read and checked without a device. Only the check downloads and warns, so
// that each rank does not.
struct SquadPlan {
  explicit SquadPlan(SquadSettings given);

  SquadSettings settings;
  RunFolder out;
  Pretrained pretrained;
  WindowOptions windowing;
  // Null without their files.
  std::shared_ptr<WindowDataset> training;
  std::shared_ptr<WindowDataset> asked;
  std::shared_ptr<AnswerModel> model;

  // Absent where every question gets an answer.
  std::optional<double> null_threshold() const;
  RunIdentity identity() const;
  // Throws on all ranks unless their plans are the same.
  void check_same(const World& world) const;
};

}  // namespace inspan

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recipes/common/settings.h"
#include "squad/answers.h"
#include "squad/spans.h"

namespace inspan {

// The options of `inspan train squad`.
struct SquadSettings : RecipeSettings {
  std::string model;
  std::string train_file;
  std::string predict_file;
  std::string score;

  double lr = 3e-5;
  double weight_decay = 0.01;
  double warmup = 0.1;
  double max_grad_norm = 1;
  std::optional<double> dropout;  // absent for the model's own
  BadOffsets bad_offsets = BadOffsets::stop;
  std::int64_t log_steps = 0;
  bool tf32 = false;

  std::optional<std::int64_t> max_seq_length;
  std::optional<std::int64_t> doc_stride;
  SpanOptions spans;
  std::string no_answer = "auto";
  std::optional<double> null_threshold;

  std::vector<std::string> for_training;  // what was given that only training uses
};

// Absent after --help.
std::optional<SquadSettings> parse_squad_settings(int argc, const char* const* argv);

}  // namespace inspan

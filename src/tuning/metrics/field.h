#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/metrics/printed_number.h"
#include "tuning/metrics/step_counter.h"

namespace inspan {

// A printed number, with the words that say what it is. Names are normalised.
struct Field {
  std::vector<std::string> words;  // "Final Val Loss: 0.3" has three
  std::string name;                // those that belong to it: "val_loss"
  std::string lead;                // one that may or may not: "kl" in "kl loss=0.3", "loss (kl): 7"
  // What it stands under, without being named after it: "val" in "[val] loss=0.3", in
  // {"val": {"loss": 0.3}} and in a table's row.
  std::string section;
  char separator = '=';  // or ':', ' ', or '|' for a table
  PrintedNumber number;

  std::string full_name() const { return section.empty() ? name : section + "_" + name; }
  // The shortest that tells it from others: "test_loss" for "Test set: Average loss: 0.3".
  std::string short_name() const;
  bool answers_to(std::string_view metric) const;

  bool is_step() const;
  bool is_epoch() const;
  // "Loaded 3 files" has the same shape as "loss 3", so a whole number needs its "=" or ":".
  bool looks_like_prose() const { return separator == ' ' && number.is_integer; }
};

Position position_in(std::span<const Field> fields);

}  // namespace inspan

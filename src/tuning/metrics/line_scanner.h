#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tuning/metrics/printed_number.h"

namespace inspan {

// A number on a line, with the words before it. Names are normalised.
struct Field {
  std::vector<std::string> words;  // "Final Val Loss: 0.3" has three
  std::string name;                // those that belong to it: "val_loss"
  std::string lead;                // one that may or may not: "kl" in "kl loss=0.3"
  // What it stands under, without being named after it: "val" in "[val] loss=0.3" and in
  // {"val": {"loss": 0.3}}.
  std::string section;
  char separator = '=';  // or ':' or ' '
  PrintedNumber number;

  std::string full_name() const { return section.empty() ? name : section + "_" + name; }
  bool answers_to(std::string_view metric) const;
};

// Lower case, with "_" between words: "Val Loss", "val/loss" and "val-loss" are all "val_loss".
std::string normalise_name(std::string_view name);

// One scanner serves prose, key=value pairs, JSON and Python's dicts, which scripts mix freely.
// `line` has no terminal escapes.
std::vector<Field> scan_line(std::string_view line);

}  // namespace inspan

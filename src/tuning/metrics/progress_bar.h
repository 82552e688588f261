#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// What the progress bars and counters on a line say about the rest of it.
namespace inspan {

// Whether it is a tqdm bar that has lost its end, as with a fixed `ncols`.
bool is_cut_bar(std::string_view line);

// What stands before a bar that has a description: "all 0.62" of "all 0.62: 100%|###| 4/4".
std::string_view description_of_bar(std::string_view line);

// How far a pass over the data has come, as in "Test: [49/50]". Some count from 0.
struct Batches {
  std::int64_t done = 0;
  std::int64_t total = 0;

  bool is_at_end() const { return done + 1 >= total; }
};

// Absent unless the counter follows a split's word or another counter, so that it is not of epochs.
std::optional<Batches> batches_in(std::string_view line);

}  // namespace inspan

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tuning/search/advice.h"

namespace inspan {

// Guesses side metrics, such as a latency, that a script gives only once its training has ended.
// Without those, a trial cannot be compared with others before its end.
class SideGuesses {
 public:
  static constexpr std::size_t fewest_results = 5;

  // It learns from the complete ones among `results`.
  explicit SideGuesses(std::span<const Observation> results);
  ~SideGuesses();
  SideGuesses(const SideGuesses&) = delete;
  SideGuesses& operator=(const SideGuesses&) = delete;

  // One for each side metric. Empty while there is too little to go by.
  std::vector<double> of(std::span<const Setting> settings) const;

 private:
  struct Models;
  std::unique_ptr<Models> models_;
};

}  // namespace inspan

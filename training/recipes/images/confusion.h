#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace inspan {

// How often the images of each class were taken for each class.
class Confusion {
 public:
  Confusion() = default;
  Confusion(std::vector<std::string> classes, std::span<const std::int64_t> labels,
            std::span<const std::int64_t> predictions);

  // The mean recall of the classes that have images. It is NaN if none has.
  double balanced_accuracy() const;
  // [{"name", "images", "precision", "recall", "f1"}], with null for a score that divides by 0.
  Json class_scores() const;
  // A row for each true class, and a column for each predicted one.
  std::string to_csv() const;
  // Such as "cat (3 of 6 right), dog (9 of 10 right)". It is empty if all are right.
  std::string lowest_recalls(std::size_t most) const;

 private:
  struct Tally {
    std::int64_t images = 0;
    std::int64_t predicted = 0;
    std::int64_t right = 0;

    double recall() const { return static_cast<double>(right) / static_cast<double>(images); }
  };

  std::vector<std::string> classes_;
  std::vector<Tally> tallies_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> counts_;
};

}  // namespace inspan

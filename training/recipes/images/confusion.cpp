#include "recipes/images/confusion.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/spreadsheet.h"
#include "base/text.h"

namespace inspan {

Confusion::Confusion(std::vector<std::string> classes, std::span<const std::int64_t> labels,
                     std::span<const std::int64_t> predictions)
    : classes_(std::move(classes)), tallies_(classes_.size()) {
  for (std::size_t i = 0; i < labels.size(); ++i) {
    ++counts_[{labels[i], predictions[i]}];
    ++tallies_.at(labels[i]).images;
    ++tallies_.at(predictions[i]).predicted;
    if (labels[i] == predictions[i]) ++tallies_[labels[i]].right;
  }
}

double Confusion::balanced_accuracy() const {
  double sum = 0;
  double count = 0;
  for (const Tally& tally : tallies_) {
    if (tally.images == 0) continue;
    sum += tally.recall();
    ++count;
  }
  return sum / count;
}

Json Confusion::class_scores() const {
  const auto ratio = [](std::int64_t part, std::int64_t whole) {
    return whole == 0 ? Json() : Json(static_cast<double>(part) / static_cast<double>(whole));
  };
  Json scores = Json::array();
  for (std::size_t i = 0; i < classes_.size(); ++i) {
    const auto [images, predicted, right] = tallies_[i];
    scores.push_back({{"name", classes_[i]},
                      {"images", images},
                      {"precision", ratio(right, predicted)},
                      {"recall", ratio(right, images)},
                      {"f1", ratio(2 * right, images + predicted)}});
  }
  return scores;
}

std::string Confusion::to_csv() const {
  std::vector<Json> header{"true \\ predicted"};
  header.insert(header.end(), classes_.begin(), classes_.end());
  // Without the byte order mark, Excel garbles names that are not ASCII.
  std::string text = "\xef\xbb\xbf" + csv_line(header);
  auto cell = counts_.begin();
  for (std::int64_t label = 0; label < std::ssize(classes_); ++label) {
    text += csv_line({classes_[label]});
    text.pop_back();
    for (std::int64_t prediction = 0; prediction < std::ssize(classes_); ++prediction) {
      const bool is_counted = cell != counts_.end() && cell->first == std::pair(label, prediction);
      text += is_counted ? fmt::format(",{}", cell++->second) : ",0";
    }
    text += '\n';
  }
  return text;
}

std::string Confusion::lowest_recalls(std::size_t most) const {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    if (tallies_[i].right < tallies_[i].images) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return tallies_[i].recall(); });
  std::vector<std::string> parts;
  for (const std::size_t i : std::span(order).first(std::min(order.size(), most)))
    parts.push_back(
        fmt::format("{} ({} of {} right)", classes_[i], tallies_[i].right, tallies_[i].images));
  return join(parts, ", ");
}

}  // namespace inspan

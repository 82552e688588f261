#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobs/batch/batch_file.h"
#include "ui/cli/run_fit.h"

namespace inspan {

struct LineOrder {
  RunOrder run;
  std::vector<std::string> arguments;  // of the `inspan run` that does the same
};

// Turns a batch's lines into runs. A line that starts with "inspan run" has options of its own.
class BatchOrders {
 public:
  // `options` are the batch's, as `given_options` has them.
  explicit BatchOrders(Json options) : options_(std::move(options)) {}

  LineOrder order_for(const BatchLine& line);

 private:
  Json options_;
  std::map<std::vector<std::string>, RunFlags> flags_;  // by their words, since few lines differ
};

}  // namespace inspan

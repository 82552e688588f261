#include "tuning/metrics/metric_source.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "tuning/metrics/logged_metrics.h"

namespace inspan {

std::string describe_source(std::string_view id) {
  if (id == printed_source) return "the printed output";
  if (id == reported_source) return "inspan.report";
  if (id == unlogged_source) return "the printed output or inspan.report";
  const auto* logger = std::ranges::find(known_loggers, id, &Logger::id);
  return printable(logger != known_loggers.end() ? logger->description : id);
}

}  // namespace inspan

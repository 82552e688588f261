#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "tuning/metrics/logged_metrics.h"
#include "tuning/metrics/printed_metrics.h"
#include "tuning/metrics/reported_metrics.h"

namespace inspan {

// Whether a source is not a study's, whose id is `kept`.
bool is_other_source(std::string_view id, std::string_view kept);

// All sources of one trial's metric, and which of them counts: `inspan.report`, then a logger, then
// printed text. A source that the study has used comes before all of them.
class TrialMetrics {
 public:
  // `kept` is the id of the study's source, or empty.
  TrialMetrics(const MetricSpec& spec, std::string kept);
  TrialMetrics(const TrialMetrics&) = delete;
  TrialMetrics& operator=(const TrialMetrics&) = delete;

  PrintedMetrics& printed() { return printed_; }
  const PrintedMetrics& printed() const { return printed_; }
  ReportedMetrics& reported() { return reported_; }
  const ReportedMetrics& reported() const { return reported_; }
  // Throws for a logger that we do not know.
  LoggedMetrics& logged(std::string_view logger);

  // For a trial that goes on with a curve: from now on, only that source counts.
  void keep_to(std::string_view id);

  struct News {
    bool starts_anew = false;  // a better source has had its first reading
    std::vector<MetricReading> readings;
  };
  News take_news();

  // The best that has had a reading, and until then the printed text.
  const MetricSource& source() const {
    return source_ != nullptr ? *source_ : static_cast<const MetricSource&>(printed_);
  }
  // Whether the study's other trials have had their values from elsewhere.
  bool is_on_other_source() const;
  // Whether a reading from `candidate` would count.
  bool heeds(const MetricSource& candidate) const;
  // The best first.
  const std::vector<MetricSource*>& sources() const { return sources_; }

  // Why no source has had a reading.
  std::string why_nothing_was_read() const;
  // The name of the same metric on held-out data, if ours seems to be on training data.
  std::optional<std::string> held_out_twin() const;

 private:
  std::string name_;
  std::string kept_;
  PrintedMetrics printed_;
  std::list<LoggedMetrics> logged_;
  ReportedMetrics reported_;
  std::vector<MetricSource*> sources_;
  MetricSource* source_ = nullptr;
};

}  // namespace inspan

#include "tuning/search/standings.h"

#include <numeric>

#include "tuning/search/pareto.h"

namespace inspan {
namespace {

using Order = std::vector<std::size_t>;
// Compared in turn: whether it is infeasible, how many dominate it, and its loss.
using Score = std::tuple<bool, std::size_t, double>;

// Past every mark, where only complete trials are.
constexpr std::size_t the_end = SIZE_MAX;
// Of its fall over the second half of what it has been trained for.
constexpr double cautious_part = 0.6;

bool has_reached(const Outcome& trial, std::size_t marks) {
  return trial.kind == Outcome::Kind::complete || trial.trace.marks().size() >= marks;
}

class Forecast {
 public:
  Forecast(std::size_t marks, std::size_t length) : marks_(marks) {
    if (marks == the_end || marks < 3) return;
    const std::size_t reports = Trace::reports_for(marks);
    const std::size_t stride = std::max<std::size_t>(reports / 3, 1);
    half_ = Trace::marks_for((reports + 1) / 2);
    before_ = Trace::marks_for(reports - stride);
    long_before_ = Trace::marks_for(reports - (2 * stride));
    strides_left_ =
        static_cast<double>(length - std::min(length, reports)) / static_cast<double>(stride);
  }

  double of(const Outcome& trial, Outlook outlook) const {
    const auto curve = trial.trace.marks();
    if (marks_ == the_end) return trial.loss();
    // Without a curve, all that is known is that it was let through.
    if (curve.empty()) return -INFINITY;
    if (curve.size() < marks_) return trial.loss();
    const double now = curve[marks_ - 1];
    if (outlook == Outlook::none || half_ == 0 ||
        std::max({curve[half_ - 1], curve[long_before_ - 1]}) > 1e30)
      return now;
    if (outlook == Outlook::cautious) return now - (cautious_part * (curve[half_ - 1] - now));
    const double last_fall = curve[before_ - 1] - now;
    const double earlier_fall = curve[long_before_ - 1] - curve[before_ - 1];
    if (last_fall <= 0 || earlier_fall <= 0) return now;
    const double ratio = std::min(last_fall / earlier_fall, 0.95);
    return now - (last_fall * ratio * (1 - std::pow(ratio, strides_left_)) / (1 - ratio));
  }

 private:
  std::size_t marks_;
  std::size_t half_ = 0;
  std::size_t before_ = 0;
  std::size_t long_before_ = 0;
  double strides_left_ = 0;
};

// As of that mark, or else the last value. One that is not known at all is the best there is.
double side_at(const Outcome& trial, std::size_t metric, std::size_t marks) {
  const bool has_row = marks <= trial.sides.size() && metric < trial.sides[marks - 1].size();
  double value = has_row ? trial.sides[marks - 1][metric] : NAN;
  if (std::isnan(value)) value = trial.side(metric);
  return std::isnan(value) ? -INFINITY : value;
}

class Judge {
 public:
  Judge(Outcomes trials, Merit merit, std::size_t length)
      : trials_(trials), merit_(merit), length_(length) {}

  Order those_at(std::size_t marks) const {
    Order members;
    for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
      if (has_reached(*trials_[trial], marks)) members.push_back(trial);
    }
    return members;
  }

  // By place in `trials`. Only those of `members` are set.
  std::vector<Score> scores(const Order& members, std::size_t marks, Outlook outlook) const {
    const Forecast forecast(marks, length_);
    std::vector<Score> scores(trials_.size());
    std::vector<std::pair<std::size_t, std::vector<double>>> rivals;
    for (const std::size_t member : members) {
      const Outcome& trial = *trials_[member];
      auto& [is_infeasible, dominated_by, loss] = scores[member];
      loss = forecast.of(trial, outlook);
      if (merit_ == Merit::first_objective || trial.side_count() == 0) continue;
      std::vector losses{loss};
      for (std::size_t metric = 0; metric < trial.side_count(); ++metric) {
        const double value = side_at(trial, metric, marks);
        if (metric < trial.more_objectives()) losses.push_back(value);
        is_infeasible = is_infeasible || (metric >= trial.more_objectives() && value > 0);
      }
      if (losses.size() > 1 && !is_infeasible) rivals.emplace_back(member, std::move(losses));
    }
    for (const auto& each : rivals) {
      std::get<1>(scores[each.first]) = std::ranges::count_if(
          rivals, [&](const auto& rival) { return dominates(rival.second, each.second); });
    }
    return scores;
  }

  // `further` are those that went on, best first.
  std::vector<Score> learnt_scores(const Order& members, std::size_t marks,
                                   const Order& further) const {
    auto cautious = scores(members, marks, Outlook::cautious);
    if (further.size() < 2 || marks == the_end) return cautious;
    auto hopeful = scores(members, marks, Outlook::hopeful);
    const auto leaders = std::span(further).first(std::min<std::size_t>(further.size(), 40));
    double wins = 0;
    double losses = 0;
    for (std::size_t better = 0; better < leaders.size(); ++better) {
      for (const std::size_t worse : leaders.subspan(better + 1)) {
        const bool by_hope = hopeful[leaders[better]] < hopeful[worse];
        if (by_hope != (cautious[leaders[better]] < cautious[worse])) ++(by_hope ? wins : losses);
      }
    }
    // It has to win clearly, since on most real curves it is the worse.
    const bool orders_better = wins > (3 * losses) + 3;
    return orders_better || are_foreseeable(leaders, marks) ? hopeful : cautious;
  }

  // Whether the hopeful outlook has told how far these curves would fall.
  bool are_foreseeable(std::span<const std::size_t> further, std::size_t marks) const {
    double falls = 0;
    double errors = 0;
    for (const std::size_t place : further) {
      const Trace& trace = trials_[place]->trace;
      if (trace.marks().size() <= marks) continue;
      const Forecast forecast(marks, trace.reports());
      falls += std::abs(trace.marks()[marks - 1] - trace.marks().back());
      errors += std::abs(forecast.of(*trials_[place], Outlook::hopeful) - trace.marks().back());
    }
    return errors < 0.2 * falls;
  }

  // Of those that have more than `marks` marks.
  Order order_past(std::size_t marks) const {
    Order order;
    for (const std::size_t stop : stops_past(marks)) {
      Order members = those_at(stop);
      const auto scores = learnt_scores(members, stop, order);
      std::ranges::stable_sort(members, {}, [&](std::size_t trial) { return scores[trial]; });
      std::vector<bool> went_on(trials_.size());
      for (const std::size_t trial : order) went_on[trial] = true;
      for (auto next = order.begin(); std::size_t& trial : members) {
        if (went_on[trial]) trial = *next++;
      }
      order = std::move(members);
    }
    return order;
  }

 private:
  // Where trials have stopped, the furthest first. Stops that lie close together count as one.
  Order stops_past(std::size_t marks) const {
    Order lengths;
    for (const Outcome* trial : trials_) {
      if (trial->kind != Outcome::Kind::complete) lengths.push_back(trial->trace.marks().size());
    }
    std::ranges::sort(lengths);
    lengths.erase(std::ranges::unique(lengths).begin(), lengths.end());
    Order stops{the_end};
    for (std::size_t last = Trace::reports_for(marks); const std::size_t length : lengths) {
      if (10 * Trace::reports_for(length) <= 14 * last) continue;
      stops.insert(stops.begin() + 1, length);
      last = Trace::reports_for(length);
    }
    return stops;
  }

  Outcomes trials_;
  Merit merit_;
  std::size_t length_;
};

}  // namespace

std::vector<std::size_t> standings(Outcomes trials, Merit merit) {
  std::size_t longest = 0;
  bool has_complete = false;
  for (const Outcome* trial : trials) {
    longest = std::max(longest, trial->trace.reports());
    has_complete = has_complete || trial->kind == Outcome::Kind::complete;
  }
  Order order = Judge(trials, merit, has_complete ? longest : 4 * longest).order_past(0);
  for (std::size_t trial = 0; trial < trials.size(); ++trial) {
    if (!has_reached(*trials[trial], 1)) order.push_back(trial);
  }
  return order;
}

std::vector<std::size_t> places_at(Outcomes trials, std::size_t marks, std::size_t length,
                                   Outlook outlook) {
  const Judge judge(trials, Merit::everything, length);
  Order members = judge.those_at(marks);
  auto scores = outlook == Outlook::learnt
                    ? judge.learnt_scores(members, marks, judge.order_past(marks))
                    : judge.scores(members, marks, outlook);
  // With several objectives, none of them is to decide between trials that are equally dominated.
  for (const std::size_t member : members) {
    auto& [is_infeasible, dominated_by, loss] = scores[member];
    if (trials[member]->more_objectives() > 0 && !is_infeasible) loss = 0;
  }
  std::ranges::stable_sort(members, {}, [&](std::size_t trial) { return scores[trial]; });
  std::vector<std::size_t> places(trials.size(), SIZE_MAX);
  for (std::size_t i = 0; i < members.size(); ++i) {
    const bool ties = i > 0 && scores[members[i]] == scores[members[i - 1]];
    places[members[i]] = ties ? places[members[i - 1]] : i;
  }
  return places;
}

}  // namespace inspan

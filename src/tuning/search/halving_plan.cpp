#include "tuning/search/halving_plan.h"

#include <array>
#include <utility>

#include "tuning/search/standings.h"

namespace inspan {
namespace {

struct Outline {
  double position = 0;  // of its end, between the first stage's and the last's on a log scale
  double weight = 0;    // in the budget
};
constexpr double first_stage_part = 0.075;  // of a training
constexpr std::array<Outline, 4> usual_outline{{{0, 1}, {0.22, 0.15}, {0.57, 0.12}, {1, 0.21}}};
// One in so many that enter a stage is chosen for its hopeful outlook.
constexpr std::size_t wild_card_turn = 4;

double median_of(std::vector<double> values, double otherwise) {
  if (values.empty()) return otherwise;
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double seconds_a_report(const Cost& cost) {
  const double starting = cost.start_up * static_cast<double>(cost.starts);
  return std::max(cost.seconds - starting, cost.seconds / 100) / static_cast<double>(cost.reports);
}

}  // namespace

HalvingPlan::HalvingPlan(const Scheduler& scheduler, Outcomes trials, std::size_t length)
    : scheduler_(scheduler), trials_(trials), length_(length) {
  if (scheduler.budget.seconds > 0) learn_prices();
  cut_into_stages();
  learn_overrun();
}

void HalvingPlan::learn_prices() {
  std::vector<double> reports;
  std::vector<double> starts;
  for (const Outcome* trial : trials_) {
    if (!trial->is_result() || trial->cost.reports == 0 || trial->cost.seconds <= 0) continue;
    reports.push_back(seconds_a_report(trial->cost));
    starts.push_back(trial->cost.start_up);
  }
  // Until a trial has shown it, a training is taken to cost a tenth of the budget.
  report_price_ = median_of(reports, scheduler_.budget.seconds / static_cast<double>(10 * length_));
  start_price_ = median_of(starts, 0);
}

void HalvingPlan::cut_into_stages() {
  const auto full = static_cast<double>(length_);
  // A first report may come before any training. And a stage that takes much less time than the
  // start of a trial saves nothing. That is rounded, so that stages do not move with each trial.
  const double worth_a_start = std::exp2(std::floor(std::log2(start_price_ / report_price_ / 2)));
  const double first = std::max(
      {first_stage_part * full, length_ >= 8 ? 2.0 : 1.0, std::min(worth_a_start, full / 3)});
  // A front needs several trials that are trained to the end.
  const bool has_front = std::ranges::any_of(
      trials_, [](const Outcome* trial) { return trial->more_objectives() > 0; });
  auto outline = usual_outline;
  if (has_front) outline.back().weight = 1;
  double unused = 0;
  double all = 0;
  for (const auto& [position, weight] : outline) {
    const std::size_t marks =
        Trace::marks_for(std::lround(first * std::pow(full / first, position)));
    const std::size_t end = position < 1 ? Trace::reports_for(marks) : length_;
    const std::size_t last = stages_.empty() ? 0 : stages_.back().end;
    const bool is_worth_it = 2 * end >= 3 * last && 3 * end <= 2 * length_ &&
                             (last == 0 || static_cast<double>(end - last) >= worth_a_start);
    unused += weight;
    all += weight;
    if (position == 1 || is_worth_it)
      stages_.push_back({.end = end, .share = std::exchange(unused, 0)});
  }
  for (std::size_t from = 0; Stage& stage : stages_) {
    stage.share /= all;
    stage.cost = (report_price_ * static_cast<double>(stage.end - from)) +
                 (from == 0 || scheduler_.can_resume ? start_price_ : 0);
    from = stage.end;
  }
}

// Scripts run on for a moment after a pause, and repeat steps after it.
void HalvingPlan::learn_overrun() {
  double reports = 0;
  double pauses = 0;
  for (const Outcome* trial : trials_) {
    const std::size_t done = stages_done(*trial);
    if (trial->kind != Outcome::Kind::paused || done == 0) continue;
    // What it has trained past one stage is not lost if it goes on.
    const std::size_t useful =
        trial->cost.starts > 1 ? trial->trace.reports() : stages_.front().end;
    reports += static_cast<double>(trial->cost.reports - std::min(trial->cost.reports, useful));
    ++pauses;
  }
  overrun_ = pauses > 0 ? report_price_ * reports / pauses : 0;
  for (Stage& stage : stages_) stage.cost += overrun_;
}

std::size_t HalvingPlan::stages_done(const Outcome& trial) const {
  if (trial.kind == Outcome::Kind::complete) return stages_.size();
  // The last one is done only when the trial has exited.
  return std::count_if(stages_.begin(), stages_.end() - 1,
                       [&](const Stage& stage) { return stage.end <= trial.trace.reports(); });
}

// From where it is to the end of that stage.
double HalvingPlan::cost_of(const Outcome& trial, std::size_t stage) const {
  const bool has_own_price = scheduler_.budget.seconds > 0 && trial.cost.reports > 1;
  const std::size_t end = stages_[stage].end;
  const auto reports = static_cast<double>(end - std::min(end, trial.trace.reports()));
  return (reports * (has_own_price ? seconds_a_report(trial.cost) : report_price_)) +
         (trial.kind == Outcome::Kind::paused ? start_price_ : 0) +
         (stage + 1 < stages_.size() ? overrun_ : 0);
}

bool HalvingPlan::has_result() const {
  return std::ranges::count(trials_, Outcome::Kind::complete, &Outcome::kind) > 0;
}

bool HalvingPlan::is_idle(std::size_t trial) const {
  if (std::ranges::count(promised_, trial) > 0) return false;
  return trial == asking_ || trials_[trial]->kind != Outcome::Kind::running;
}

void HalvingPlan::count_entries() {
  const Budget& budget = scheduler_.budget;
  const Spending spending = spending_of(trials_, scheduler_.reports);
  const bool is_timed = budget.seconds > 0;
  if (budget.is_set()) {
    allowance_ = is_timed ? budget.seconds : budget.trainings * static_cast<double>(length_);
    left_ = allowance_ - (is_timed ? spending.seconds : static_cast<double>(spending.reports));
  }
  for (Stage& stage : stages_) stage.entered = 0;
  bool has_halved = false;
  for (std::size_t place = 0; place < trials_.size(); ++place) {
    const Outcome& trial = *trials_[place];
    if (trial.kind == Outcome::Kind::ignored) continue;
    // Those before the first that was cut short have not earned their stages.
    has_halved = has_halved || trial.is_cut_short() || trial.cost.starts > 1;
    std::size_t entered = std::max<std::size_t>(stages_done(trial), 1);
    if (!has_halved && trial.kind == Outcome::Kind::complete) {
      allowance_ -= is_timed ? trial.cost.seconds : static_cast<double>(trial.cost.reports);
      entered = 1;
    } else if (!is_idle(place)) {
      entered = stages_done(trial) + 1;
      // One that cannot pause and has passed a stage may well need all the others.
      left_ -=
          cost_of(trial, scheduler_.can_resume || entered == 1 ? entered - 1 : stages_.size() - 1);
    }
    for (std::size_t stage = 0; stage < entered; ++stage) ++stages_[stage].entered;
  }
}

void HalvingPlan::share_out() {
  const Stage& first = stages_.front();
  const bool is_endless = scheduler_.total == SIZE_MAX && !scheduler_.budget.is_set();
  // Without an end, the plan is always for twice as many trials as there are.
  const double count = is_endless ? 2 * first.entered : static_cast<double>(scheduler_.total);
  const double whole = std::min(allowance_, count * first.cost / first.share);
  double later = 0;
  double above = 0;
  for (auto stage = stages_.rbegin(); stage + 1 != stages_.rend(); ++stage) {
    above = stage->planned = std::max(std::round(whole * stage->share / stage->cost), above + 1);
    later += stage->planned * stage->cost;
  }
  stages_.front().planned =
      std::clamp((allowance_ - later) / first.cost, 1.0, std::max(count, 1.0));
}

// What the stages from that one on still need. `trial` is the likeliest to go through them.
double HalvingPlan::owed_from(std::size_t stage, std::optional<std::size_t> trial) const {
  const bool has_own_price =
      trial && scheduler_.budget.seconds > 0 && trials_[*trial]->cost.reports > 1;
  const double dearer = has_own_price ? seconds_a_report(trials_[*trial]->cost) / report_price_ : 1;
  double owed = 0;
  for (const Stage& each : std::span(stages_).subspan(stage)) {
    // Whatever has been spent, there has to be a way to the end for the best of the last trials.
    owed += std::max(each.planned - each.entered, 1.0) *
            (start_price_ + (dearer * (each.cost - start_price_)));
  }
  return owed;
}

// Every few turns it is the one that may yet overtake the others.
std::optional<std::size_t> HalvingPlan::candidate_for(std::size_t stage) const {
  const auto turn = static_cast<std::size_t>(stages_[stage].entered) + 1;
  const bool is_the_last_chance =
      stage + 1 == stages_.size() && stages_[stage].entered + 1 >= stages_[stage].planned;
  const bool is_wild = turn % wild_card_turn == 0 && !is_the_last_chance;
  const auto places = places_at(trials_, Trace::marks_for(stages_[stage - 1].end), length_,
                                is_wild ? Outlook::hopeful : Outlook::learnt);
  std::optional<std::size_t> best;
  for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
    const Outcome& outcome = *trials_[trial];
    const bool waits =
        (outcome.kind == Outcome::Kind::paused || trial == asking_) && is_idle(trial);
    // Among equals the newest, which may be running still.
    if (waits && stages_done(outcome) == stage && (!best || places[trial] <= places[*best]))
      best = trial;
  }
  return best;
}

// No new trial starts any more. The stages are filled in turn, each when the last has its results.
NextStep HalvingPlan::choose_finalist() const {
  using enum NextStep::Kind;
  std::size_t lowest_running = stages_.size();
  for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
    if (!is_idle(trial)) lowest_running = std::min(lowest_running, stages_done(*trials_[trial]));
  }
  const bool is_counted = stages_.front().planned >= static_cast<double>(scheduler_.total) ||
                          !scheduler_.budget.is_set();
  for (std::size_t stage = 1; stage < stages_.size() && stage <= lowest_running; ++stage) {
    const auto trial = candidate_for(stage);
    if (!trial) continue;
    const bool is_last = stage + 1 == stages_.size();
    if (is_counted && stages_[stage].entered >= stages_[stage].planned && !is_leader(*trial, stage))
      continue;
    const double cost = cost_of(*trials_[*trial], stage);
    // Repeated steps and slow starts must not cost the search its winner.
    const bool is_due =
        stages_[stage].entered < (is_last ? stages_[stage].planned : stages_[stage + 1].planned) &&
        left_ >= (stages_.back().entered > 0 ? cost / 2 : -cost);
    const Outcome& own = *trials_[*trial];
    const bool is_winning =
        left_ >= 0.75 * cost_of(own, stages_.size() - 1) && is_leader(*trial, stage);
    if (is_due || is_winning || left_ - cost >= (is_last ? 0 : owed_from(stage + 1, trial)) - 1e-9)
      return {resume, *trial};
  }
  return {lowest_running < stages_.size() ? wait : finish};
}

bool HalvingPlan::is_leader(std::size_t trial, std::size_t stage) const {
  const std::size_t marks = Trace::marks_for(stages_[stage - 1].end);
  return places_at(trials_, marks, length_, Outlook::learnt)[trial] == 0 &&
         trials_[trial]->more_objectives() == 0;
}

NextStep HalvingPlan::choose(bool has_room) const {
  using enum NextStep::Kind;
  std::optional<std::size_t> leader;
  if (scheduler_.budget.seconds > 0) leader = candidate_for(1);
  const bool is_ending =
      left_ - stages_.front().cost < owed_from(1, leader) && stages_.front().entered > 0;
  // One that was paused before there was a plan has had no fair start.
  for (std::size_t trial = 0; trial < trials_.size() && !is_ending; ++trial) {
    const Outcome& outcome = *trials_[trial];
    if (outcome.kind == Outcome::Kind::paused && is_idle(trial) && stages_done(outcome) == 0)
      return {resume, trial};
  }
  if (!has_room || is_ending) return choose_finalist();
  // Whether the script can really resume is best learnt before much depends on it.
  const bool has_resumed =
      std::ranges::any_of(trials_, [](const Outcome* each) { return each->cost.starts > 1; });
  if (!has_resumed && stages_.size() > 2 && stages_[0].entered >= 8 && stages_[1].entered < 2) {
    if (const auto trial = candidate_for(1)) return {resume, *trial};
  }
  // The last stage waits for the end, unless that is far off or unknown.
  const bool is_last_open =
      stages_.back().planned > 2 || (scheduler_.total == SIZE_MAX && !scheduler_.budget.is_set());
  for (std::size_t stage = stages_.size() - (is_last_open ? 1 : 2); stage > 0; --stage) {
    const Stage& below = stages_[stage - 1];
    const double progress = std::min(below.entered / below.planned, 1.0);
    // The rest of the places are for the end, when the candidates are best.
    const double early_part = stage == 1 ? 0.93 * std::pow(progress, 2.5) : 0.5 * progress;
    const double due = stages_[stage].planned * early_part;
    if (stages_[stage].entered + 1 > due) continue;
    if (const auto trial = candidate_for(stage)) return {resume, *trial};
  }
  return {start};
}

NextStep HalvingPlan::next(bool has_room) {
  using enum NextStep::Kind;
  for (;;) {
    count_entries();
    share_out();
    if (!scheduler_.can_resume) {
      const double whole_training = start_price_ + (report_price_ * static_cast<double>(length_));
      if (has_room && (left_ >= whole_training - 1e-9 || trials_.empty())) return {start};
      if (std::ranges::count(trials_, Outcome::Kind::running, &Outcome::kind) > 0) return {wait};
      // One that was paused before the script turned out not to resume can still start over.
      const auto order = standings(trials_);
      const auto leader = std::ranges::find_if(order, [&](std::size_t trial) {
        const auto kind = trials_[trial]->kind;
        return kind == Outcome::Kind::complete || kind == Outcome::Kind::paused;
      });
      const bool is_due =
          leader != order.end() && trials_[*leader]->kind == Outcome::Kind::paused &&
          !trials_[*leader]->is_elsewhere && left_ > (has_result() ? 0 : -whole_training);
      return is_due ? NextStep{resume, *leader} : NextStep{finish};
    }
    const NextStep step = choose(has_room);
    if (step.kind != resume || !trials_[step.trial]->is_elsewhere) return step;
    promised_.push_back(step.trial);
  }
}

// A trial that cannot wait has to be judged at once, by those before it.
bool HalvingPlan::passes_for_good(std::size_t trial, std::size_t stage) const {
  const bool is_last = stage + 1 == stages_.size();
  const double to_the_end = cost_of(*trials_[trial], stages_.size() - 1);
  // Whether another trial has a result, or is on its way to one.
  const bool is_second = std::ranges::any_of(trials_, [&](const Outcome* other) {
    const bool is_ahead = other->kind == Outcome::Kind::running && stages_done(*other) >= stage;
    return other != trials_[trial] && (is_ahead || other->kind == Outcome::Kind::complete);
  });
  // What is left after this training, in full trainings. Nothing else will use the last one.
  const double slack = (left_ - to_the_end) / (report_price_ * static_cast<double>(length_));
  if (slack < (stage == 1 ? 0 : -0.25) && is_second) return false;
  const std::size_t marks = Trace::marks_for(stages_[stage - 1].end);
  const auto places = places_at(trials_, marks, length_, Outlook::learnt);
  const auto rivals = static_cast<double>(places.size() - std::ranges::count(places, SIZE_MAX));
  const double progress =
      scheduler_.budget.is_set() ? std::clamp(1 - (left_ / allowance_), 0.0, 1.0) : 1;
  const double urge = std::clamp(1 - (slack / 0.6), 0.0, 1.0);
  if (!is_second && urge > 0.8) return true;
  // Few pass at first, since the sampler will soon have better ones.
  const double usual_share = stage == 1 ? 0.18 : (is_last ? 0.45 : 0.28);
  const double share = usual_share * std::sqrt(progress) * (1 + (urge / 2));
  const double quota = std::max(rivals * share, 1.0);
  if (static_cast<double>(places[trial]) < quota) return true;
  return places_at(trials_, marks, length_, Outlook::hopeful)[trial] == 0;
}

bool HalvingPlan::lets_go_on(std::size_t trial) {
  const Outcome& own = *trials_[trial];
  const std::size_t stage = stages_done(own);
  if (stage == 0 || own.trace.reports() != stages_[stage - 1].end) return true;
  asking_ = trial;
  if (!scheduler_.can_resume) {
    if (own.cost.starts > 1) return true;
    count_entries();
    share_out();
    return passes_for_good(trial, stage);
  }
  const auto started = static_cast<std::size_t>(std::ranges::count_if(
      trials_, [](const Outcome* each) { return each->kind != Outcome::Kind::ignored; }));
  const NextStep step = next(started < scheduler_.total);
  return step.kind == NextStep::Kind::resume && step.trial == trial;
}

}  // namespace inspan

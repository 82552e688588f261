#include "ui/cli/earlier_studies.h"

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/study/metric_name.h"
#include "ui/cli/stored_studies.h"

namespace inspan {
namespace {

bool is_a_storage(const std::string& text) {
  std::error_code ignored;
  return contains(text, "://") || std::filesystem::is_regular_file(text, ignored);
}

StudyResults read_named(const std::string& text, const Location& own) {
  Location location = own;
  std::optional<std::string> name = text;
  if (const auto at = text.rfind('#');
      at != std::string::npos && is_a_storage(text.substr(0, at))) {
    location = parse_storage(text.substr(0, at));
    name = text.substr(at + 1);
  } else if (is_a_storage(text)) {
    location = parse_storage(text);
    name.reset();
  }
  StudyResults results;
  try {
    const auto database = open_existing(location);
    database->insist([&] {
      database->snapshot([&] {
        results = read_results(*database, find_study(*database, name), CurveDetail::outline);
      });
    });
  } catch (const Error& error) {
    throw UsageError(
        "--from-study: {}\nfor a study in another database, pass FILE#NAME or URL#NAME",
        split(error.what(), '\n').front());
  }
  return results;
}

// For each of our objectives, the place of theirs: that of the same name, or else for our first
// their first. It ends at one that they lack.
std::vector<std::size_t> match_objectives(std::span<const Objective> ours,
                                          std::span<const Objective> theirs) {
  std::vector<std::size_t> places;
  for (const Objective& objective : ours) {
    const auto same = std::ranges::find_if(theirs, [&](const Objective& other) {
      return normalise_name(other.metric) == normalise_name(objective.metric);
    });
    const bool is_by_place = places.empty() || (theirs.size() == ours.size() &&
                                                theirs[places.size()].metric.starts_with("value"));
    if (same == theirs.end() && !is_by_place) break;
    places.push_back(same != theirs.end() ? same - theirs.begin() : places.size());
  }
  return places;
}

std::vector<Observation> observations_in(const StudyResults& results,
                                         std::span<const Objective> ours) {
  const auto places = match_objectives(ours, results.study.objectives);
  std::vector<Observation> all;
  for (std::size_t i = 0; i < results.trials.size(); ++i) {
    const Trial& trial = results.trials[i];
    const Outcome whole = outcome_of(trial, results.study.objectives, results.traces[i]);
    // Curves are only of the first objective.
    if (whole.kind != Outcome::Kind::complete && (!whole.is_result() || places.front() != 0))
      continue;
    Outcome outcome{.kind = whole.kind, .trace = places.front() == 0 ? whole.trace : Trace()};
    for (const std::size_t place : places)
      outcome.losses.push_back(place < whole.losses.size() ? whole.losses[place] : NAN);
    all.push_back({trial.settings, std::move(outcome)});
  }
  return all;
}

void require_overlap(const StudyResults& results, const EarlierStudy& study, const Space& space,
                     const Notify& note) {
  const auto theirs = results.parameter_names();
  std::vector<std::string> ours;
  std::vector<std::string> unknown;
  for (const Parameter& parameter : space) {
    ours.push_back(parameter.name);
    if (std::ranges::count(theirs, parameter.name) == 0) unknown.push_back(parameter.name);
  }
  const std::string& name = results.study.name;
  if (unknown.size() == ours.size()) {
    throw UsageError(
        "--from-study: {} has none of this search's parameters\nit has {}, and this search has {}",
        name, printable(join(theirs, ", ")), join(ours, ", "));
  }
  if (!study.model_for(space))
    throw UsageError("--from-study: {} has fewer than 2 results with this search's choices", name);
  if (!unknown.empty())
    note(fmt::format("study {} says nothing about {}", name, join(unknown, ", ")));
}

}  // namespace

void learn_from_studies(std::span<const std::string> names, SearchOptions& options,
                        const Notify& note) {
  constexpr std::size_t most = 10;
  if (names.size() > most)
    throw UsageError("--from-study can be given {} times (got {})", most, names.size());
  if (!names.empty() && options.hosted && options.hosted->samples)
    throw UsageError(
        "--from-study needs Inspan's sampler, but this script chooses its own parameters");
  for (const std::string& name : names) {
    const StudyResults results = read_named(name, options.storage);
    auto observations = observations_in(results, options.definition.objectives);
    const std::size_t count = observations.size();
    if (count < 2) {
      throw UsageError("--from-study: {} has {}, and 2 are the least to learn from",
                       results.study.name, count_of(count, "result"));
    }
    auto study = std::make_shared<EarlierStudy>(std::move(observations));
    if (const Space& space = options.definition.space; !space.empty())
      require_overlap(results, *study, space, note);
    note(
        fmt::format("learning from {} of study {}", count_of(count, "result"), results.study.name));
    options.sampler.advice.earlier_studies.push_back(std::move(study));
  }
}

}  // namespace inspan

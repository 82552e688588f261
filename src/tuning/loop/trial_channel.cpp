#include "tuning/loop/trial_channel.h"

#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/loop/script_json.h"
#include "tuning/search/distribution.h"

namespace inspan {
namespace {

Parameter parameter_in(const Json& request) {
  const Json& distribution = request.at("distribution");
  auto parameter = from_distribution(request.at("name"), distribution);
  const Json& attributes = distribution.at("attributes");
  const bool steps_a_log_scale =
      parameter && parameter->log &&
      parameter->step != (parameter->kind == Parameter::Kind::integer ? 1 : 0);
  if (!parameter || steps_a_log_scale) {
    throw Error(
        "\"{}\" has no values to choose from, whole numbers beyond 2^53, or a log scale that has "
        "steps or reaches 0: {}",
        request.at("name").get<std::string>(), shorten(dump_json(attributes), 200));
  }
  parameter->end_on_a_step();
  return *parameter;
}

LoggedValues logged_in(const Json& request) {
  LoggedValues logged{.position = {.step = number_from_json(request.at("step")),
                                   .epoch = number_from_json(request.at("epoch"))}};
  logged.place = request.at("place");
  for (const auto& [name, value] : request.at("values").items()) {
    const auto number = number_from_json(value);
    if (number && name.size() <= longest_name && is_printable_name(name))
      logged.values.emplace_back(name, *number);
  }
  return logged;
}

std::string from_hexadecimal(const std::string& digits) {
  std::string bytes;
  for (std::size_t i = 0; i + 1 < digits.size(); i += 2)
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  return bytes;
}

Json about(const TrialRecorder& recorder) {
  const SearchOptions& options = recorder.chooser().options();
  const AssignedTrial& trial = recorder.trial();
  Json directions = Json::array();
  for (const auto& objective : options.definition.objectives)
    directions.push_back(to_string(objective.direction));
  return {{"study", options.study_name},
          {"directions", std::move(directions)},
          {"number", trial.number},
          {"is_control", trial.is_control},
          {"system_attrs", recorder.system_attributes()}};
}

// An answer has to fit into the socket's buffer.
Json page_of(std::span<const Trial> trials, std::size_t from) {
  Json page = Json::array();
  for (Bytes size = 0; from < trials.size() && size < 32 * kibibyte; ++from)
    size += dump_json(page.emplace_back(trial_for_script(trials[from]))).size();
  return page;
}

}  // namespace

void TrialChannel::serve() {
  take(server_.receive());
}

void TrialChannel::serve_the_rest() {
  // A process that has escaped the job could go on sending for ever.
  for (int turn = 0; turn < 100 && (turn == 0 || server_.has_clients()); ++turn) serve();
}

void TrialChannel::take(const std::vector<LineServer::Line>& lines) {
  for (const auto& line : lines) {
    if (line.is_end) {
      leader_left_ = leader_left_ || leader_ == line.client;
      turns_.erase(line.client);
      continue;
    }
    const auto send = [&](const char* key, const Json& value) {
      server_.send(line.client, dump_json({{key, value}}));
    };
    try {
      const Json request = parse_json(line.text);
      if (take_from_hook(request)) continue;
      if (const auto value = answer(line.client, request)) send("value", *value);
    } catch (const Error& error) {
      send("error", shorten(error.what(), 1000));
    } catch (const Json::exception&) {
      send("error", "the search cannot read this request; is a value nested more than 30 deep?");
    }
  }
  answer_followers();
}

bool TrialChannel::take_from_hook(const Json& request) {
  const std::string kind = request.at("request");
  if (!is_one_of(kind, "logged writes chosen fallback warning")) return false;
  try {
    if (kind == "writes") written_.push_back(from_hexadecimal(request.at("path")));
    if (kind == "warning") recorder_.add_warning(request.at("text"));
    if (kind == "fallback") recorder_.set_fallback(request.at("value"), request.at("origin"));
    for (auto& setting :
         kind == "chosen" ? settings_from_script(request.at("settings")) : Settings())
      recorder_.choose(std::move(setting));
    if (kind == "logged")
      recorder_.log(request.at("logger").get<std::string>(), logged_in(request));
  } catch (const std::exception&) {
    // An error would be taken for the answer to the script's next request.
    return true;
  }
  return true;
}

std::optional<Json> TrialChannel::answer(int client, const Json& request) {
  const std::string kind = request.at("request");
  const bool is_leader = request.at("rank") == 0;
  if (kind == "suggest") return Json(recorder_.suggest(parameter_in(request)).value);
  if (kind == "about") return about(recorder_);
  if (kind == "trials") return page_of(recorder_.chooser().trials(), request.at("first"));
  if (kind == "should_prune") {
    const Json& attempt = request.at("attempt");
    if (!attempt.is_number_integer()) throw Error("the attempt must be a whole number");
    if (is_leader)
      return Json(static_cast<bool>(verdicts_[attempt].emplace_back(recorder_.should_prune())));
    unanswered_.push_back({.client = client, .attempt = attempt, .turn = turns_[client]++});
    return std::nullopt;
  }
  if (kind == "pruned") recorder_.set_pruned();

  if (is_leader) note(kind, request);
  if (is_leader && (kind == "pruned" || kind == "result")) leader_ = client;
  return Json();
}

void TrialChannel::note(const std::string& kind, const Json& request) {
  if (kind == "report") return recorder_.report(request.at("metrics"));
  if (kind == "result") return recorder_.set_returned(request.at("value"));
  if (kind == "attribute") return recorder_.set_attribute(request.at("name"), request.at("value"));
  if (kind == "system_attribute")
    return recorder_.set_system_attribute(request.at("name"), request.at("value"));
  if (kind == "checkpoint") return recorder_.note_checkpoint();
  if (kind == "end_search") return recorder_.end_search();
  if (kind == "pruned") return;
  if (kind != "intermediate") throw Error("there is no request \"{}\"", kind);
  if (!request.at("step").is_number_integer()) throw Error("the step of a report is too large");
  recorder_.report_intermediate(
      {request.at("step"), number_from_json(request.at("value")).value_or(NAN)});
}

void TrialChannel::answer_followers() {
  std::erase_if(unanswered_, [&](const Question& question) {
    const auto& verdicts = verdicts_[question.attempt];
    if (question.turn >= verdicts.size() && !leader_) return false;
    const bool verdict =
        question.turn < verdicts.size() ? verdicts[question.turn] : recorder_.is_pruned();
    server_.send(question.client, dump_json({{"value", verdict}}));
    return true;
  });
}

}  // namespace inspan

#include "tuning/study/trial_progress.h"

#include <algorithm>
#include <cmath>

#include "base/terminal_text.h"

namespace inspan {
namespace {

Json position_json(const Position& position) {
  return Json::array({or_null(position.step), or_null(position.epoch)});
}

Position position_from(const Json& json) {
  return {.step = number_from_json(json.at(0)), .epoch = number_from_json(json.at(1))};
}

}  // namespace

Cost TrialProgress::cost() const {
  Cost cost{.starts = stints.size()};
  for (const Stint& stint : stints) {
    cost.reports += stint.reports;
    cost.seconds += stint.duration.count() * stint.device_count;
    if (stint.start_up > 0s) cost.start_up = stint.start_up.count() * stint.device_count;
  }
  return cost;
}

bool TrialProgress::has_started_over() const {
  return std::ranges::any_of(stints, &Stint::started_over);
}

Json TrialProgress::to_json() const {
  Json json{{"stints", Json::array()},       {"resumable", is_resumable},   {"source", source},
            {"first", position_json(first)}, {"last", position_json(last)}, {"gaps", gaps},
            {"sides", Json::array()}};
  for (const Stint& stint : stints) {
    json["stints"].push_back({{"started", format_utc(stint.started)},
                              {"seconds", stint.duration.count()},
                              {"start_up", stint.start_up.count()},
                              {"device_count", stint.device_count},
                              {"host", stint.host},
                              {"devices", stint.devices},
                              {"reports", stint.reports},
                              {"started_over", stint.started_over}});
  }
  for (const auto& row : sides) {
    Json& values = json["sides"].emplace_back(Json::array());
    for (const float value : row) values.push_back(number_to_json(value));
  }
  return json;
}

TrialProgress TrialProgress::from_json(const Json& json) try {
  TrialProgress progress{.is_resumable = json.at("resumable"),
                         .source = json.at("source"),
                         .first = position_from(json.at("first")),
                         .last = position_from(json.at("last")),
                         .gaps = json.at("gaps")};
  for (const Json& stint : json.at("stints")) {
    progress.stints.push_back(
        {.started = parse_utc(stint.at("started").get<std::string>()).value_or(WallTime()),
         .duration = Seconds(stint.at("seconds").get<double>()),
         .start_up = Seconds(stint.at("start_up").get<double>()),
         .device_count = stint.at("device_count"),
         .host = printable(stint.at("host").get<std::string>()),
         .devices = printable(stint.at("devices").get<std::string>()),
         .reports = stint.at("reports"),
         .started_over = stint.at("started_over")});
  }
  for (const Json& row : json.at("sides")) {
    auto& values = progress.sides.emplace_back();
    for (const Json& value : row)
      values.push_back(static_cast<float>(number_from_json(value).value_or(NAN)));
  }
  return progress;
} catch (const Json::exception&) {
  return {};
}

}  // namespace inspan

#include "ui/report/explorer.h"

#include <cmath>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "ui/report/plotting.h"
#include "ui/text/study_text.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

struct Upright {
  std::string name;  // as the table's column has it
  Axis axis;
  bool is_choice = false;
  std::map<const Trial*, double> values;
};

std::vector<Upright> uprights_of(const StudyResults& results,
                                 const std::vector<const Trial*>& sample) {
  std::vector<Upright> all;
  for (auto& [hull, values] : columns_of(results))
    all.push_back({hull.name, axis_of(hull), !hull.choices.empty(), std::move(values)});
  for (std::size_t place = 0; const Objective& objective : results.study.objectives) {
    Upright& upright = all.emplace_back(objective.metric, result_axis(results, place));
    for (const Trial* trial : sample) upright.values[trial] = objective_value(*trial, place);
    ++place;
  }
  return all;
}

std::string parallel_coordinates(const StudyResults& results, const TrialStyles& styles) {
  constexpr double top = 34;
  constexpr double height = 280;
  const auto sample = sample_of(results, 1000);
  const auto uprights = uprights_of(results, sample);
  if (uprights.size() < 2) return "";
  const double width = std::max(full_width, 90 * static_cast<double>(uprights.size()));
  const double gap = (width - 130) / static_cast<double>(uprights.size() - 1);
  const auto y_of = [&](const Axis& axis, double value) {
    return top + (height * (1 - axis.place(value)));
  };
  std::string svg = fmt::format(
      R"(<div class="wide"><svg id="parallel" viewBox="0 0 {0} {1}" style="min-width: {2}px" )"
      R"(role="img" aria-label="Parallel coordinates">)",
      width, top + height + 12, width * 2 / 3);
  for (const Trial* trial : sample) {
    std::string points;
    for (double x = 75; const Upright& upright : uprights) {
      if (const auto value = upright.values.find(trial);
          value != upright.values.end() && !std::isnan(value->second))
        points += fmt::format("{:.0f},{:.1f} ", x, y_of(upright.axis, value->second));
      x += gap;
    }
    svg += fmt::format(
               R"(<polyline points="{}" class="{}" data-trial="{}"><title>{}</title></polyline>)",
               points, styles.of(*trial), trial->number, html_text(hint_for(*trial))) +
           "\n";
  }
  for (double x = 75; const auto& [name, axis, is_choice, values] : uprights) {
    svg += fmt::format(
        R"svg(<g class="upright" transform="translate({:.0f})" data-name="{}" )svg"
        R"(data-low="{}" data-high="{}" data-scale="{}">)"
        R"(<line y1="{}" y2="{}"/><text y="20" class="middle title">{}</text>)",
        x, html_text(name), axis.low, axis.high,
        is_choice ? "choice" : (axis.log ? "log" : "linear"), top, top + height,
        html_text(shorten(printable(name), static_cast<std::size_t>(std::min(gap, 130.0) / 7))));
    const std::size_t stride = 1 + (axis.ticks.size() / 20);
    for (std::size_t i = 0; i < axis.ticks.size(); i += stride) {
      svg += fmt::format(R"(<text x="-6" y="{:.1f}" class="end">{}</text>)",
                         y_of(axis, axis.ticks[i].value) + 4,
                         html_text(shorten(printable(axis.ticks[i].label), 11)));
    }
    svg += fmt::format(R"(<rect class="grip" x="-14" y="{}" width="28" height="{}"/></g>)", top,
                       height) +
           "\n";
    x += gap;
  }
  return svg + "</svg></div>\n";
}

std::string number_cell(double value) {
  return "<td>" + (std::isnan(value) ? "" : brief_number(value));
}

std::string table_of_trials(const StudyResults& results, const TrialStyles& styles) {
  const auto& objectives = results.study.objectives;
  const auto parameters = results.parameter_names();
  const auto metrics = metric_names(results);
  std::vector<std::string> heads{"trial", "state"};
  for (const Objective& objective : objectives) heads.push_back(objective.metric);
  heads.insert(heads.end(), parameters.begin(), parameters.end());
  heads.insert(heads.end(), metrics.begin(), metrics.end());
  heads.insert(heads.end(), {"seconds", "failure"});
  std::string table = R"(<div class="wide tall"><table id="trials"><thead><tr>)";
  for (const auto& head : heads) table += "<th><button>" + html_text(head) + "</button>";
  table += "<tbody>\n";
  // A browser takes long to lay out thousands of rows, so the script shows a page at a time.
  constexpr std::size_t first_page = 200;
  for (std::size_t row = 0; const Trial* trial : top_trials(results, SIZE_MAX)) {
    const std::string style = styles.of(*trial);
    table += fmt::format(
        R"(<tr{}><td>{}<td class="{}">{})", row++ < first_page ? "" : " hidden", trial->number,
        style,
        style == "best" ? (objectives.size() > 1 ? "complete, Pareto" : "complete, best") : style);
    for (std::size_t place = 0; place < objectives.size(); ++place)
      table += number_cell(objective_value(*trial, place));
    for (const auto& name : parameters) {
      const Setting* setting = find_setting(trial->settings, name);
      table +=
          "<td>" + (setting != nullptr ? html_text(setting->parameter->text(setting->value)) : "");
    }
    for (const MetricValues own = trial->metrics(); const auto& name : metrics) {
      const auto found = std::ranges::find(own, name, &MetricValues::value_type::first);
      table += number_cell(found != own.end() ? found->second : NAN);
    }
    table += fmt::format("<td>{}<td>{}\n",
                         trial->duration ? fmt::format("{:.1f}", trial->duration->count()) : "",
                         html_text(shorten(trial->failure, 300)));
  }
  return table + "</table></div>\n";
}

}  // namespace

std::string trial_explorer(const StudyResults& results) {
  if (results.trials.empty()) return "";
  const TrialStyles styles(results);
  return parallel_coordinates(results, styles) +
         R"(<p class="tools"><input id="filter" type="search" aria-label="Filter" )"
         R"(placeholder="Filter, as in: complete lr&lt;0.01 optimizer=adam"> )"
         R"(<output id="count"></output> <button id="more" hidden>Show more</button></p>)" +
         table_of_trials(results, styles);
}

}  // namespace inspan

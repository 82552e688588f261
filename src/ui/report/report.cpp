#include "ui/report/report.h"

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "ui/report/chart.h"
#include "ui/report/result_charts.h"
#include "ui/report/timeline_chart.h"
#include "ui/text/outcome_text.h"
#include "ui/text/study_text.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 960px; margin: 2em auto; padding: 0 1em; }
h1, dd { overflow-wrap: anywhere; }
h1 { margin-bottom: 0; }
h2 { font-size: 1.15em; margin: 1.6em 0 0; }
p { margin: 0.2em 0 0.6em; opacity: 0.8; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2em 1em; }
dt { font-weight: 600; }
dd { margin: 0; font-family: ui-monospace, monospace; font-size: 0.9em; align-self: center; }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(290px, 1fr)); }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-size: 0.9em; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1.2em 0.2em 0; text-align: left; border-bottom: 1px solid #8884; }
text { font-size: 11px; fill: currentColor; }
.middle { text-anchor: middle; }
.end { text-anchor: end; }
.title { font-weight: 600; }
.complete { color: #2b7bba; }
.pruned { color: #999; }
.failed { color: #d1342f; }
.running, .waiting { color: #2a9d68; }
.best { color: #e68a00; }
circle, rect { fill: currentColor; fill-opacity: 0.75; }
rect { stroke: Canvas; stroke-width: 0.4; }
polyline { fill: none; stroke: currentColor; stroke-opacity: 0.55; }
polyline.grid { stroke-opacity: 0.12; }
polyline.best, polyline:not(.grid):hover { stroke-width: 2.5; stroke-opacity: 1; }
circle.best { fill-opacity: 1; stroke: Canvas; }
span { margin-right: 1em; }
</style>
)";

std::string section(std::string_view title, std::string_view remark, const std::string& content,
                    std::string_view if_empty) {
  return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title,
                     content.empty() ? if_empty : remark, content);
}

std::string best_list(const StudyResults& results) {
  const StudyOutcome outcome = outcome_of(results);
  if (outcome.best == nullptr) return "";
  const Trial& best = *outcome.best;
  Facts facts{{"Best trial", std::to_string(best.number)},
              {"Result", result_text(results.study.objective().metric, best)},
              {"Parameters", settings_text(best)},
              {"Reproduce", outcome.reproduce}};
  for (const Caveat& caveat : outcome.caveats)
    facts.emplace_back(caveat.is_warning ? "Warning" : "Note",
                       replace_all(caveat.text, "\n", "; "));
  std::string list;
  for (const auto& [name, text] : facts) {
    if (!text.empty()) list += fmt::format("<dt>{}</dt><dd>{}</dd>", name, html_text(text));
  }
  return "<dl>" + list + "</dl>\n";
}

std::string table_of(const std::vector<Row>& rows) {
  if (rows.size() < 2) return "";
  std::string table = R"(<div class="wide"><table>)";
  for (const auto& row : rows) {
    table += "<tr>";
    for (const auto& cell : row)
      table += fmt::format("<{0}>{1}</{0}>", &row == &rows.front() ? "th" : "td", html_text(cell));
    table += "</tr>\n";
  }
  return table + "</table></div>";
}

std::string best_table(const StudyResults& results) {
  const auto names = results.parameter_names();
  std::vector<Row> rows{{"trial", results.study.objective().metric, "time"}};
  rows.front().insert(rows.front().end(), names.begin(), names.end());
  for (const Trial* trial : results.ranking()) {
    if (rows.size() > 10) break;
    Row& row = rows.emplace_back(Row{std::to_string(trial->number),
                                     brief_number(trial->value().value_or(0)),
                                     trial->duration ? format_duration(*trial->duration) : ""});
    for (const auto& name : names) row.push_back(setting_cell(*trial, name));
  }
  return table_of(rows);
}

std::string failure_table(const StudyResults& results) {
  std::vector<Row> rows{{"trial", "parameters", "reason"}};
  for (const auto& trial : results.trials) {
    if (trial.failure.empty() || rows.size() > 10) continue;
    rows.push_back(
        {std::to_string(trial.number), settings_text(trial), shorten(trial.failure, 300)});
  }
  return table_of(rows);
}

}  // namespace

std::string report_page(const StudyResults& results) {
  const StoredStudy& study = results.study;
  std::string page(head);
  page += fmt::format("<title>{0}</title>\n<h1>{0}</h1>\n<p>To {1} {2}; {3}.</p>\n",
                      html_text(study.name), to_string(study.objective().direction),
                      html_text(study.objective().metric), state_counts(results));
  page += best_list(results);
  for (const char* style : {"best", "complete", "pruned", "failed", "running"}) {
    page += fmt::format(R"(<span class="{0}">&#9679; {0}</span>)", style);
  }
  page += section("History", "Failures are at the worst edge. Point at a trial for its parameters.",
                  history_chart(results), "There are no trials.");
  page +=
      section("Learning curves", "Of the best trials and a spread of the others, up to about 200.",
              curves_chart(results), "No trial gave more than one value.");
  page += section("Parameters", "Each against the result.", parameter_charts(results),
                  "No parameter varies.");
  const ImportanceChart importance = importance_chart(results);
  page += section("Importances", importance.remark, importance.svg, importance.remark);
  page += section("Timeline", "What each device ran.", timeline_chart(results),
                  "No trial has started.");
  page += section("Best trials", "Up to ten.", best_table(results), "No trial is complete.");
  if (const std::string failures = failure_table(results); !failures.empty())
    page += section("Failures", "The first ten.", failures, "");
  return page + "</html>\n";
}

}  // namespace inspan

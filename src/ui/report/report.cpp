#include "ui/report/report.h"

#include <set>

#include "base/terminal_text.h"
#include "base/text.h"
#include "ui/report/explorer.h"
#include "ui/report/goal_charts.h"
#include "ui/report/page_head.h"
#include "ui/report/page_script.h"
#include "ui/report/plotting.h"
#include "ui/report/result_charts.h"
#include "ui/report/timeline_chart.h"
#include "ui/text/outcome_text.h"
#include "ui/text/repeats_text.h"
#include "ui/text/study_text.h"
#include "ui/text/table.h"

namespace inspan {
namespace {

std::string section(std::string_view title, std::string_view remark, const std::string& content,
                    std::string_view if_empty) {
  return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title,
                     content.empty() ? if_empty : remark, content);
}

std::string best_list(const StudyResults& results) {
  const StudyOutcome outcome = outcome_of(results);
  if (std::ranges::none_of(results.trials, &Trial::is_complete))
    return "<p>No trial is complete.</p>\n";
  if (outcome.best == nullptr) return "<p>" + html_text(why_no_best(results)) + ".</p>\n";
  const Trial& best = *outcome.best;
  Facts facts{{"Best trial", std::to_string(best.number)},
              {"Result", result_text(results.study.objectives, best)},
              {"Parameters", settings_text(best)},
              {"Reproduce", outcome.reproduce}};
  if (outcome.budget)
    facts.emplace_back("Spent", describe_spending(outcome.budget->second, outcome.budget->first));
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

std::string legend(const StudyResults& results) {
  const TrialStyles styles(results);
  std::set<std::string> used;
  for (const Trial& trial : results.trials) used.insert(styles.of(trial));
  std::string text;
  for (const std::string style :
       {"best", "complete", "infeasible", "paused", "pruned", "failed", "running"}) {
    const bool is_front = style == "best" && results.study.objectives.size() > 1;
    if (used.contains(style))
      text += fmt::format(R"(<span class="{}">&#9679; {}</span>)", style,
                          is_front ? "Pareto set" : style);
  }
  return text;
}

std::string repeats_sections(const StudyResults& results, std::span<const StudyResults> all_runs) {
  std::string sections;
  for (const StudyResults& runs : all_runs) {
    for (const Repeats& repeats : summarise_repeats(results, runs)) {
      const std::string verdict = replace_all(repeats_verdict(results, repeats), "\n", "; ");
      sections += section(
          html_text("Repeats" + (repeats.varied.empty() ? "" : " over " + repeats.varied)),
          "Each run, the mean, and its 95% interval. Verdict: " + html_text(verdict) + ".",
          repeats_chart(repeats) + table_of(repeats_rows(results, repeats)), "None has run.");
    }
  }
  return sections;
}

}  // namespace

std::string report_page(const StudyResults& results, std::span<const StudyResults> repeats) {
  const StoredStudy& study = results.study;
  std::string page(page_head);
  page += fmt::format("<title>{0}</title>\n<h1>{0}</h1>\n<p>To {1}; {2}.</p>\n",
                      html_text(study.name), html_text(goal_text(study)), state_counts(results));
  page += best_list(results) + legend(results);
  if (study.objectives.size() > 1) {
    page += section("Pareto front", "The feasible trials that no other beats in every objective.",
                    pareto_charts(results), "");
  }
  page += section("Trials",
                  "Drag along an axis to keep a range, and click it to let all in again. Click a "
                  "heading to sort.",
                  trial_explorer(results), "There are no trials.");
  page += repeats_sections(results, repeats);
  page += section("History", "Failures are at the worst edge. Point at a trial for its parameters.",
                  history_chart(results), "There are no trials.");
  page +=
      section("Device time", "The best result against the time that all trials had taken by then.",
              device_time_chart(results), "No trial has a result.");
  page +=
      section("Learning curves", "Of the best trials and a spread of the others, up to about 200.",
              curves_chart(results), "No trial gave more than one value.");
  page += section("Parameters", "Each against the result.", parameter_charts(results),
                  "No parameter varies.");
  page += section("Other metrics", "Each against the result.", metric_charts(results),
                  "The trials gave none.");
  const ImportanceChart importance = importance_chart(results);
  page += section("Importances", importance.remark, importance.svg, importance.remark);
  page += section("Timeline", "What each device ran.", timeline_chart(results),
                  "No trial has started.");
  return page.append(page_script) + "</html>\n";
}

}  // namespace inspan

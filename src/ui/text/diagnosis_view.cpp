#include "ui/text/diagnosis_view.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/terminal_text.h"

namespace inspan {
namespace {

// Later lines are indented by `indent`.
void add_wrapped(std::vector<std::string>& lines, const std::string& lead, std::string_view text,
                 std::size_t indent, std::size_t width) {
  const std::string all = printable(lead + std::string(text));
  if (width < 2 * indent + 10 || display_width(all) <= width) return lines.push_back(all);
  const std::string first = wrap(all, width).front();
  lines.push_back(first);
  const auto rest = all.substr(std::min(all.find_first_not_of(' ', first.size()), all.size()));
  for (const auto& line : wrap(rest, width - indent))
    lines.push_back(std::string(indent, ' ') + line);
}

}  // namespace

std::vector<std::string> diagnosis_lines(const Diagnosis& diagnosis, std::size_t width) {
  std::vector<std::string> lines;
  for (const auto& [kind, evidence, advice] : diagnosis.findings) {
    add_wrapped(lines, kind + ": ", evidence, 4, width);
    add_wrapped(lines, "  fix: ", advice, 7, width);
  }
  if (diagnosis.findings.empty()) {
    const std::string verdict =
        diagnosis.is_sure ? "nothing held it back in " + format_duration(diagnosis.watched)
                          : "the evidence is too thin to tell";
    add_wrapped(lines, diagnosis.health() + ": ",
                verdict + (diagnosis.summary.empty() ? "" : "; " + diagnosis.summary), 4, width);
  }
  for (const auto& note : diagnosis.notes) add_wrapped(lines, "note: ", note, 6, width);
  return lines;
}

std::vector<std::string> check_lines(std::span<const Check> checks, std::size_t width) {
  std::size_t name_width = 0;
  for (const auto& check : checks) name_width = std::max(name_width, check.name.size());
  std::vector<std::string> lines;
  for (const auto& check : checks) {
    const std::string lead =
        fmt::format("{:<6}{:<{}}  ", to_string(check.status), check.name, name_width);
    add_wrapped(lines, lead, check.detail, lead.size(), width);
    if (!check.fix.empty())
      add_wrapped(lines, std::string(lead.size(), ' ') + "fix: ", check.fix, lead.size() + 5,
                  width);
  }
  return lines;
}

std::string checks_json(std::span<const Check> checks) {
  Json list = Json::array();
  for (const auto& check : checks) {
    list.push_back({{"name", check.name},
                    {"status", to_string(check.status)},
                    {"detail", check.detail},
                    {"fix", text_or_null(check.fix)}});
  }
  return dump_json({{"ok", all_pass(checks)}, {"checks", list}}, 2) + "\n";
}

}  // namespace inspan

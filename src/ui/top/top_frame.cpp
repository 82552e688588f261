#include "ui/top/top_frame.h"

#include <algorithm>
#include <array>
#include <ftxui/dom/elements.hpp>
#include <ftxui/screen/screen.hpp>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/host.h"
#include "ui/text/diagnosis_view.h"
#include "ui/top/top_tables.h"

namespace inspan {
namespace {

using ftxui::Color;
using ftxui::Element;
using ftxui::Elements;

// Builds the frame as a column of elements that are each one row high.
class Painter {
 public:
  Painter(TopState& state, TerminalSize size, Style style)
      : state_(state),
        width_(size.columns),
        height_(std::max<std::size_t>(size.rows, 3) - 2),
        style_(style) {}

  Element frame() {
    Elements rows = body();
    rows.resize(height_, ftxui::text(""));
    rows.insert(rows.begin(), title());
    rows.push_back(footer());
    return ftxui::vbox(std::move(rows));
  }

 private:
  std::string safe(std::string_view text) const {
    // A screen of combining marks still has an end.
    const std::string shown = printable(text.substr(0, 8 * width_));
    return style_.unicode ? shown : to_ascii(shown);
  }

  Element styled(Element element, const ftxui::Decorator& decorator) const {
    return style_.colour ? std::move(element) | decorator : element;
  }

  Element paint(const std::string& text, Tone tone) const {
    constexpr std::array colours{Color::Green, Color::Yellow, Color::Red, Color::Cyan,
                                 Color::Magenta};
    if (tone == Tone::plain) return ftxui::text(text);
    if (tone == Tone::faint) return styled(ftxui::text(text), ftxui::dim);
    return styled(ftxui::text(text), ftxui::color(colours[static_cast<std::size_t>(tone) - 2]));
  }

  Element line(std::string_view text, Tone tone = Tone::plain) const {
    return paint(shorten(safe(text), width_), tone);
  }

  Element row_of(const std::vector<Cell>& row, const std::vector<std::size_t>& widths,
                 bool is_marked) const {
    Elements cells{ftxui::text(is_marked ? ">" : " ")};
    for (std::size_t i = 0, used = 1; i < widths.size() && used < width_; used += widths[i++] + 1) {
      const auto& [text, tone, is_number] = row[i];
      const std::string gap(i + 1 == widths.size() ? 0 : widths[i] - display_width(text), ' ');
      cells.push_back(paint(shorten(is_number ? gap + text : text + gap, width_ - used),
                            is_marked ? Tone::plain : tone));
      if (used + widths[i] < width_) cells.push_back(ftxui::text(" "));
    }
    return ftxui::hbox(std::move(cells));
  }

  // The header and `count` rows from `first`. The row `marked` is the selected one.
  Elements rows_of(Table table, std::size_t first, std::size_t count,
                   std::optional<std::size_t> marked = {}) const {
    std::vector<std::size_t> widths;
    for (auto& row : table) {
      widths.resize(row.size());
      for (std::size_t i = 0; i < row.size(); ++i)
        widths[i] = std::max(widths[i], display_width(row[i].text = safe(row[i].text)));
    }
    Elements rows;
    for (std::size_t at = 0; at < table.size(); ++at) {
      if (at > 0 && (at <= first || at > first + count)) continue;
      const bool is_marked = marked && at == *marked + 1;
      rows.push_back(row_of(table[at], widths, is_marked));
      if (at == 0 || is_marked)
        rows.back() = styled(rows.back(), is_marked ? ftxui::inverted : ftxui::bold);
    }
    return rows;
  }

  // In at most `room` rows, the last of which says what is left out.
  Elements fitted(const Table& table, std::size_t room, std::string_view key) const {
    if (table.size() <= room) return rows_of(table, 0, room);
    if (room < 3) return {};
    Elements rows = rows_of(table, 0, room - 2);
    rows.push_back(
        line(fmt::format("     and {} more: press {}", table.size() + 1 - room, key), Tone::faint));
    return rows;
  }

  Elements jobs(std::size_t room) const {
    const auto& all = state_.overview.jobs;
    if (all.empty()) return {line(" no jobs", Tone::faint)};
    const std::size_t at =
        std::ranges::find(all, state_.selected ? state_.selected->pid : 0, &ListedJob::pid) -
        all.begin();
    const std::size_t count = std::clamp<std::size_t>(room, 2, all.size() + 1) - 1;
    const std::size_t first = std::min(at / count * count, all.size() - count);
    Table table = job_table(state_.overview);
    if (count < all.size())
      table[0].back().text += fmt::format("  ({}-{} of {})", first + 1, first + count,
                                          all.size() + state_.overview.unlisted);
    return rows_of(std::move(table), first, count, at);
  }

  // Devices come first, but leave the jobs a few rows. Processes get what remains.
  Elements overview() const {
    const Overview& overview = state_.overview;
    const bool on_cpus = overview.status && overview.status->kind == DeviceKind::cpu;
    const std::size_t job_rows = overview.jobs.size() + 1;
    const Table devices =
        on_cpus ? core_summary(*overview.status) : device_table(state_, width_, style_);
    Elements rows = fitted(devices, height_ - std::min({job_rows, std::size_t{5}, height_}), "g");
    const std::size_t process_rows = overview.processes.empty() ? 0 : overview.processes.size() + 1;
    const bool is_roomy =
        rows.size() + job_rows + std::min<std::size_t>(process_rows, 3) + 2 <= height_;
    const auto room = [&] { return height_ - std::min(rows.size(), height_); };
    const auto add = [&](const Elements& more) {
      rows.insert(rows.end(), more.begin(), more.end());
    };
    if (is_roomy && !rows.empty()) add({line("")});
    add(jobs(room()));
    if (is_roomy) add({line("")});
    if (process_rows > 0) add(fitted(process_table(overview), room(), "p"));
    if (state_.selected && !state_.selected->diagnosis.findings.empty()) {
      const Diagnosis first{.findings = {state_.selected->diagnosis.findings.front()}};
      const auto lines = diagnosis_lines(first, width_);
      if (lines.size() >= room()) return rows;
      if (process_rows > 0) add({line("")});
      for (const auto& text : lines) add({line(text)});
    }
    return rows;
  }

  Elements scrolled(const Table& table) {
    if (table.empty()) return {};
    state_.scroll = std::min(state_.scroll, table.size() - std::min(table.size(), height_));
    return rows_of(table, state_.scroll, height_ - 1);
  }

  Elements scrolled(const std::string& heading, const std::vector<std::string>& lines) {
    const std::size_t room = height_ - 1;
    const std::size_t spare = lines.size() - std::min(lines.size(), room);
    state_.scroll = std::min(state_.scroll, spare);
    const std::size_t first = state_.page == Page::log ? spare - state_.scroll : state_.scroll;
    Elements rows{styled(line(heading), ftxui::bold)};
    for (std::size_t i = first; i < std::min(first + room, lines.size()); ++i)
      rows.push_back(line(lines[i]));
    return rows;
  }

  Elements body() {
    if (state_.page == Page::processes) return scrolled(process_table(state_.overview));
    if (state_.page == Page::devices) return scrolled(device_table(state_, width_, style_));
    if (state_.page == Page::overview || !state_.selected) return overview();
    const ListedJob& job = *state_.selected;
    const std::string heading =
        fmt::format("{} of {}{}: {}", state_.page == Page::log ? "Log" : "Diagnosis", label_of(job),
                    state_.selected_has_ended ? ", which has ended" : "", job.command);
    if (state_.page == Page::diagnosis) {
      return scrolled(
          heading,
          job.is_waiting()
              ? std::vector{job.ticket
                                ? fmt::format("waiting: it is number {} in the queue for devices",
                                              job.place)
                                : "waiting: it follows other jobs"}
              : diagnosis_lines(job.diagnosis, width_));
    }
    std::vector<std::string> lines;
    for (const auto& text : state_.log.value_or(std::vector<std::string>{"reading..."})) {
      for (auto& piece : wrap(printable(text), width_)) lines.push_back(std::move(piece));
    }
    return scrolled(heading, lines);
  }

  Element title() const {
    if (!state_.problem.empty()) return line(state_.problem, Tone::bad);
    std::string text = "inspan top  " + host_name();
    if (const auto& status = state_.overview.status) {
      if (status->driver_version) text += "  driver " + *status->driver_version;
      if (!status->queue.empty()) text += fmt::format("  {} waiting", status->queue.size());
    }
    return ftxui::hbox(
        {styled(line(shorten(safe(text), width_ - std::min<std::size_t>(width_, 9))), ftxui::bold),
         ftxui::filler(), line(format_local(WallClock::now()).substr(11, 8), Tone::faint)});
  }

  Element footer() const {
    if (state_.asks_to_stop && state_.selected) {
      return line(
          fmt::format("Stop {}? y/n  ({})", label_of(*state_.selected), state_.selected->command),
          Tone::bad);
    }
    if (!state_.message.empty()) return line(state_.message, Tone::warning);
    return line(state_.page == Page::overview
                    ? "up/down select  w why  l log  s stop  p processes  g devices  q quit"
                    : "up/down scroll  q back",
                Tone::faint);
  }

  TopState& state_;
  std::size_t width_;
  std::size_t height_;  // between the title and the footer
  Style style_;
};

}  // namespace

std::vector<std::string> top_frame(TopState& state, TerminalSize size, Style style) {
  ftxui::Screen screen(static_cast<int>(size.columns), static_cast<int>(size.rows));
  ftxui::Render(screen, Painter(state, size, style).frame());
  const std::string text = replace_all(screen.ToString(), "\r", "");
  const auto rows = split(text, '\n');
  return {rows.begin(), rows.end()};
}

}  // namespace inspan

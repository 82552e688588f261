#include "ui/top/top_state.h"

#include <algorithm>

#include <fmt/format.h>

namespace inspan {

void TopState::update(Overview fresh) {
  overview = std::move(fresh);
  const auto& jobs = overview.jobs;
  const auto same = std::ranges::find(jobs, selected ? selected->pid : 0, &ListedJob::pid);
  selected_has_ended = same == jobs.end();
  if (!selected_has_ended) {
    selected = *same;
  } else if (page != Page::diagnosis && page != Page::log) {
    // The answer must not reach the job that takes its place.
    if (std::exchange(asks_to_stop, false)) message = "that job has ended";
    selected = jobs.empty() ? std::nullopt : std::optional(jobs.front());
    selected_has_ended = false;
  }
}

void TopState::record(const Readings& readings) {
  constexpr std::size_t longest = 120;
  for (const auto& [device, occupancy, sensors] : readings.devices) {
    auto& [busy, memory] = histories[device.index];
    busy.emplace_back();
    memory.emplace_back();
    if (sensors.utilization_percent) busy.back() = *sensors.utilization_percent / 100.0;
    if (occupancy.memory_used && occupancy.memory_total.value_or(0) > 0) {
      memory.back() = static_cast<double>(*occupancy.memory_used) /
                      static_cast<double>(occupancy.memory_total.value_or(1));
    }
    if (busy.size() <= longest) continue;
    busy.pop_front();
    memory.pop_front();
  }
}

void TopState::move(std::ptrdiff_t rows) {
  if (page != Page::overview) {
    // Drawing knows how long the page is, and limits this further.
    scroll = std::max<std::ptrdiff_t>(
        static_cast<std::ptrdiff_t>(scroll) + (page == Page::log ? -rows : rows), 0);
  } else if (const auto& jobs = overview.jobs; selected && !jobs.empty()) {
    const auto at = std::ranges::find(jobs, selected->pid, &ListedJob::pid) - jobs.begin();
    selected = jobs[std::clamp<std::ptrdiff_t>(at + rows, 0, std::ssize(jobs) - 1)];
  }
}

TopState::Effect TopState::open(Page next) {
  if (!selected && (next == Page::diagnosis || next == Page::log)) {
    message = "there is no job";
  } else if (next == Page::log && selected && !selected->record) {
    message = "only your own Inspan jobs have a log that you can read";
  } else {
    page = next == page ? Page::overview : next;
    scroll = 0;
    log.reset();
    if (page == Page::overview) update(overview);
  }
  return page == Page::log ? Effect::read_log : Effect::none;
}

TopState::Effect TopState::answer(std::string_view key) {
  asks_to_stop = false;
  if (key != "y" || !selected || !selected->record) return Effect::none;
  message = fmt::format("stopping job {}", selected->record->id);
  return Effect::stop_job;
}

TopState::Effect TopState::press(std::string_view key, std::size_t page_rows) {
  message.clear();
  if (asks_to_stop) return answer(key);
  constexpr std::ptrdiff_t far = 1 << 20;
  const auto rows = static_cast<std::ptrdiff_t>(page_rows);
  const std::map<std::string_view, std::ptrdiff_t> moves{
      {"up", -1},          {"k", -1},   {"down", 1},    {"j", 1},    {"page-up", -rows},
      {"page-down", rows}, {" ", rows}, {"home", -far}, {"end", far}};
  const std::map<std::string_view, Page> pages{{"w", Page::diagnosis}, {"enter", Page::diagnosis},
                                               {"l", Page::log},       {"p", Page::processes},
                                               {"g", Page::devices},   {"escape", Page::overview}};
  if (moves.contains(key)) move(moves.at(key));
  if (pages.contains(key)) return open(pages.at(key));
  if (key == "q") return page == Page::overview ? Effect::quit : open(Page::overview);
  if (key == "s" && page != Page::processes && page != Page::devices) {
    asks_to_stop = selected && selected->record && !selected_has_ended;
    if (!asks_to_stop) message = "you can stop only your own Inspan jobs, while they run";
  }
  return key == "\f" ? Effect::redraw : Effect::none;
}

}  // namespace inspan

#include "tuning/loop/script_host.h"

#include <fcntl.h>

#include "machine/os/file_lock.h"
#include "tuning/loop/script_json.h"

namespace inspan {

ScriptHost::ScriptHost(Fd socket) : socket_(std::move(socket)) {
  if (fcntl(socket_.get(), F_SETFD, FD_CLOEXEC) != 0) throw_errno("reach the script");
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  search_ = HostedSearch::from_json(wait_for_message());
  if (search_.fork) fcntl(search_.fork->socket, F_SETFD, FD_CLOEXEC);
}

void ScriptHost::take_turn_at(const Path& lock_file, const Notify& note) {
  make_folders(lock_file.parent_path());
  lock_ = open_file(lock_file, O_RDWR | O_CREAT);
  for (int tries = 0; !try_lock(lock_); ++tries) {
    if (tries == 10) note("waiting for another run of this script, which has the same study");
    PollSet events;
    watch(events);
    events.wake_at(Clock::now() + 100ms);
    events.wait();
    poll();
    if (wants_stop_) throw Error("the script has stopped");
  }
}

ScriptHost::Opening ScriptHost::open(const Study& study, std::span<const Trial> trials) {
  for (const Trial& trial : trials) send({{"event", "stored"}, {"trial", trial_for_script(trial)}});
  send({{"event", "opened"},
        {"study", study.name},
        {"folder", std::filesystem::absolute(study.folder)}});
  ++unanswered_;
  Json answer;
  while (is_behind()) take(answer = wait_for_message());
  Opening opening;
  if (answer["total"].is_number()) opening.total = answer["total"];
  if (answer["warning"].is_string()) opening.warning = answer["warning"];
  for (const Json& trial : answer["earlier"]) {
    Outcome outcome{.kind = Outcome::Kind::complete};
    for (const Json& loss : trial.at("losses"))
      outcome.losses.push_back(number_from_json(loss).value_or(INFINITY));
    opening.earlier.push_back({settings_from_script(trial.at("settings")), std::move(outcome)});
  }
  return opening;
}

void ScriptHost::tell(std::string_view event, const Trial& trial) {
  if (!search_.steers || !socket_) return;
  ++unanswered_;
  send({{"event", event}, {"trial", trial_for_script(trial)}});
}

void ScriptHost::close(bool is_broken, int stop_signal, std::size_t failures) {
  send({{"event", "closed"},
        {"is_broken", is_broken},
        {"stop_signal", stop_signal},
        {"failures", failures}});
}

void ScriptHost::send(const Json& event) {
  // If the script has gone, the next `poll` finds that out.
  if (socket_) write_all(socket_.get(), dump_json(event) + "\n");
}

std::optional<Json> ScriptHost::next_message() {
  std::size_t end = pending_.find('\n');
  while (end == std::string::npos && socket_) {
    const auto bytes = read_some(socket_.get());
    if (!bytes) socket_.close();
    if (!bytes || bytes->empty()) break;
    pending_ += *bytes;
    end = pending_.find('\n', pending_.size() - bytes->size());
  }
  if (end == std::string::npos) return std::nullopt;
  Json message = parse_json(std::string_view(pending_).substr(0, end));
  pending_.erase(0, end + 1);
  return message;
}

Json ScriptHost::wait_for_message() {
  for (;;) {
    if (auto message = next_message()) return std::move(*message);
    if (!socket_) throw Error("the script has stopped");
    PollSet events;
    watch(events);
    events.wait();
  }
}

void ScriptHost::poll() {
  while (const auto message = next_message()) take(*message);
  wants_stop_ = wants_stop_ || !socket_;
}

void ScriptHost::take(const Json& message) {
  if (message.contains("is_answer")) --unanswered_;
  if (message.contains("limit"))
    limit_ = message["limit"].is_number() ? message["limit"].get<std::size_t>() : endless;
  wants_stop_ = wants_stop_ || message.contains("stop");
}

}  // namespace inspan

#include "jobs/launch/notifier.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/job/job_tally.h"
#include "machine/os/host.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

Environment variables_from(const Json& facts) {
  Environment variables;
  for (const auto& [key, value] : facts.items()) {
    if (value.is_structured()) continue;
    std::string name = "INSPAN_" + key;
    for (char& c : name) c = static_cast<char>(std::toupper(c));
    std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
    std::erase(text, '\0');
    // The kernel refuses to start a program with a variable of 128 KiB.
    variables[name] = value.is_null() ? "" : text.substr(0, 16 * kibibyte);
  }
  return variables;
}

}  // namespace

Json job_facts(const JobRecord& job, const std::string& event, const std::string& detail) {
  const std::string what = job.ended ? job.fate() : "is " + event;
  const auto& search = job.search;
  return {
      {"event", event},
      {"message", printable(fmt::format("{} on {} {}: {}", job.label(), job.host, what,
                                        shorten(job.command, 100)))},
      {"detail", text_or_null(detail)},
      {"kind", job.kind},
      {"job", job.id},
      {"name", text_or_null(job.name)},
      {"state", job.state},
      {"exit_status", or_null(job.exit_status)},
      {"host", job.host},
      {"command", job.command},
      {"cwd", job.working_folder},
      {"seconds", std::lround(Seconds(job.ended.value_or(WallClock::now()) - job.started).count())},
      {"log", job.folder / job_output_file},
      {"study", text_or_null(job.study)},
      {"metric", search ? Json(search->metric) : Json()},
      {"best", search && search->best ? number_to_json(*search->best) : Json()}};
}

Json batch_facts(const std::string& name, std::span<const JobRecord> jobs) {
  const JobTally tally(jobs);
  JobRecord whole{.kind = "batch",
                  .state = tally.state(),
                  .host = host_name(),
                  .started = jobs.front().started,
                  .ended = WallClock::now(),
                  .exit_status = tally.state() == "done" ? 0 : 1,
                  .command = jobs.back().batch,
                  .working_folder = jobs.back().working_folder,
                  .name = name};
  std::vector<std::string> lines;
  Json failed = Json::array();
  for (const auto& job : jobs) {
    if (job.has_succeeded()) continue;
    failed.push_back(job.id);
    if (lines.size() < 20)
      lines.push_back(fmt::format("job {} {}: {}", job.id, job.fate(), job.command));
  }
  Json facts = job_facts(whole, whole.state, join(lines, "\n"));
  facts.update(
      {{"message", fmt::format("batch {} on {} has ended: {}", name, whole.host, tally.describe())},
       {"job", nullptr},
       {"log", nullptr},
       {"counts", tally.counts()},
       {"unsuccessful", failed}});
  return facts;
}

std::optional<std::string> Notifier::send(const Json& facts, const Path& log,
                                          Clock::duration patience) try {
  std::erase_if(running_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  Environment environment = variables_from(facts);
  environment.merge(current_environment());
  const Fd input = memory_file(dump_json(facts) + "\n");
  const Fd output(open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  const int out = output ? output.get() : STDERR_FILENO;
  const pid_t child = spawn({.program = find_program("timeout", {}),
                             .arguments = {"timeout", "-k", "5", "60", "/bin/sh", "-c", command_},
                             .environment = std::move(environment),
                             .streams = {input.get(), out, out},
                             .grouping = Grouping::new_session});
  for (const Instant end = Clock::now() + patience; Clock::now() < end;
       std::this_thread::sleep_for(2ms)) {
    int status = 0;
    if (waitpid(child, &status, WNOHANG) != child) continue;
    if (ExitStatus::from_wait(status).succeeded()) return std::nullopt;
    return "the --notify command " + ExitStatus::from_wait(status).describe();
  }
  running_.push_back(child);
  return std::nullopt;
} catch (const Error& error) {
  return fmt::format("the --notify command cannot start: {}", error.what());
}

}  // namespace inspan

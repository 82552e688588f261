#include "jobs/launch/going_first.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"

namespace inspan {
namespace {

int go_first(std::span<const std::string> words) {
  // In the order typed.
  std::vector<JobRecord> jobs;
  for (const std::string& word : words) {
    auto named = jobs_of({&word, 1});
    // Of many, some may have started, or have no place yet.
    const auto is_past = [](const JobRecord& job) { return job.state != "waiting" || job.is_held; };
    if (!std::ranges::all_of(named, is_past)) std::erase_if(named, is_past);
    std::ranges::move(named, std::back_inserter(jobs));
  }
  move_to_front(jobs, LeaseFolder(folder_for_leases(current_environment())));
  return 0;
}

}  // namespace

Subcommand add_first(CLI::App& app) {
  auto words = std::make_shared<std::vector<std::string>>();
  auto* parser = app.add_subcommand("first", "Move a waiting job ahead of your others");
  add_job_words(*parser, *words)->required();
  parser->footer("Other users keep their turns.\n\nExample:\n  inspan first 17");
  return {.parser = parser,
          .run = [words](const auto&) { return go_first(*words); },
          .offers = {{"*", offer_jobs(true)}}};
}

}  // namespace inspan

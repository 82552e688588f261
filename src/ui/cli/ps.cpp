#include <unistd.h>

#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/jobs_view.h"

namespace inspan {
namespace {

struct PsFlags {
  bool all = false;
  bool json = false;
};

int list_jobs(const PsFlags& flags) {
  auto jobs = read_jobs(jobs_folder(current_environment()));
  if (!flags.all) std::erase_if(jobs, [](const JobRecord& job) { return !job.alive; });
  const auto terminal = terminal_size(STDOUT_FILENO);
  print_result(flags.json ? jobs_json(jobs) : jobs_table(jobs, terminal ? terminal->columns : 0));
  return 0;
}

}  // namespace

Subcommand add_ps(CLI::App& app) {
  auto flags = std::make_shared<PsFlags>();
  auto* parser = app.add_subcommand("ps", "List your jobs and searches on this machine");
  parser->add_flag("-a,--all", flags->all, "Also those that have ended, or run on other machines");
  parser->add_flag("--json", flags->json, "Print JSON");
  parser->footer("Example:\n  inspan ps --all");
  return {.parser = parser, .run = [flags](const auto&) { return list_jobs(*flags); }};
}

}  // namespace inspan

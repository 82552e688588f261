#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/terminal_text.h"
#include "jobs/job/job_record.h"
#include "jobs/keeper/log_file.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

struct LogsFlags {
  std::vector<std::string> jobs;
  std::optional<std::size_t> rank;
  bool follow = false;
};

Path log_of(const JobRecord& job, std::optional<std::size_t> rank) {
  if (!rank) return job.folder / job_output_file;
  if (job.kind == "tune") {
    throw Error("job {} is a search; its ranks' logs are in each trial's folder", job.id);
  }
  if (*rank < job.first_rank || *rank >= job.first_rank + job.ranks) {
    throw Error("job {} has no rank {} on this node; its ranks are {} to {}", job.id, *rank,
                job.first_rank, job.first_rank + job.ranks - 1);
  }
  return job.ranks == 1 ? job.folder / job_output_file : log_file(job.folder, *rank);
}

void print_rest(const Fd& file) {
  while (const auto bytes = file ? read_some(file.get()) : std::nullopt) print_result(*bytes);
}

Fd try_open(const Path& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

bool is_still_at(const Fd& file, const Path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

void show_log(const JobRecord& named, const LogsFlags& flags) {
  const Path path = log_of(named, flags.rank);
  print_rest(try_open(LogFile::older_half(path)));
  Fd file;
  for (bool more = true; more;) {
    // Asked first, so that one more pass follows the job's last write.
    const JobRecord job = read_job(named.folder.parent_path(), named.id);
    print_rest(file);
    if (!is_still_at(file, path)) print_rest(file = try_open(path));
    more = flags.follow && job.is_under_way() && pause_for_reader(100ms);
  }
}

int show_logs(const LogsFlags& flags) {
  const auto jobs = jobs_of(flags.jobs);
  for (const JobRecord& job : jobs) {
    if (jobs.size() > 1) {
      print_result(fmt::format("{}==> job {}: {} <==\n", &job == jobs.data() ? "" : "\n", job.id,
                               printable(job.command)));
    }
    show_log(job, flags);
  }
  return 0;
}

}  // namespace

Subcommand add_logs(CLI::App& app) {
  auto flags = std::make_shared<LogsFlags>();
  auto* parser = app.add_subcommand("logs", "Print the output of jobs of yours, one after another");
  add_job_words(*parser, flags->jobs)->required();
  parser->add_option("--rank", flags->rank, "Only this rank's")
      ->transform(is_count(0))
      ->option_text("R");
  parser->add_flag("-f,--follow", flags->follow, "Keep printing until the job ends");
  parser->footer("Example:\n  inspan logs 17 --rank 1 -f");
  return {.parser = parser,
          .run = [flags](const auto&) { return show_logs(*flags); },
          .offers = {{"*", offer_jobs(false)}}};
}

}  // namespace inspan

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <fmt/ranges.h>

#include "base/secrets.h"
#include "base/text.h"
#include "jobs/batch/batch_state.h"
#include "jobs/batch/line_command.h"
#include "jobs/job/job_names.h"
#include "ui/cli/batch_orders.h"
#include "ui/cli/completion.h"
#include "ui/cli/run_launch.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

struct BatchFlags {
  std::string file;
  LaunchFlags launch;
  JobFlags job;
};

std::string read_batch_file(const std::string& file) {
  constexpr Bytes largest = 16 * mebibyte;
  const Fd input =
      file == "-" ? Fd(dup(STDIN_FILENO)) : Fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  errno = input ? 0 : errno;
  if (auto text = input ? read_all(input.get(), largest) : std::nullopt) return *text;
  throw UsageError("cannot read {}: {}", file,
                   errno != 0 ? errno_text() : "it is larger than " + format_bytes(largest));
}

// Checks all of a batch, and then queues what is left of it.
class BatchSubmission {
 public:
  BatchSubmission(const BatchFlags& flags, Json options) : flags_(flags) {
    const bool is_stream =
        flags.file == "-" || flags.file.starts_with("/dev/fd/") || flags.file == "/dev/stdin";
    if (is_stream && !flags.job.name)
      throw UsageError("a batch that is not in a file needs --name");
    lines_ = parse_batch(read_batch_file(flags.file), flags.file);
    check_shell_lines(lines_, flags.file, current_environment());
    name_ = flags.job.name.value_or(Path(flags.file).stem());
    require_job_name(name_);
    file_ = is_stream ? "-" : std::filesystem::weakly_canonical(flags.file).string();
    options["name"] = {name_};
    options["detach"] = true;
    options_ = std::move(options);
  }

  void submit() {
    Fd lock = lock_batch(jobs_, name_);
    const auto earlier = jobs_named(jobs_, name_);
    BatchWork work = work_left(lines_, origin_.folder, current_environment(), file_, earlier);
    if (!flags_.job.name) part_from_namesakes(earlier, work);
    prepare(work);
    for (const JobRecord& job : work.obsolete) take_off_name(jobs_, job);
    // Each job is a fork of this process.
    malloc_trim(0);
    for (std::size_t i = 0; i < orders_.size(); ++i) {
      const int status = Detachment::run([&](Detachment detachment) {
        lock.close();
        return live(i, work.tasks[work.to_queue[i]], std::move(detachment));
      });
      // With --max-wait 0, a job may have ended before it could tell us.
      if (status == 0 || (status == own_failure && orders_[i].flags.launch.max_wait == 0s))
        continue;
      throw Error("only {} of {} could be queued; the same command queues the rest", i,
                  count_of(orders_.size(), "job"));
    }
    lock.close();
    if (!plan_.notify.empty() && !notify_at_end(jobs_, name_, plan_.notify))
      print_note("the --notify command that this batch has already stays in place");
    tell(work);
  }

 private:
  std::string where(std::size_t line) const {
    return fmt::format("{}:{}: ", flags_.file, lines_[line].number);
  }

  // Two projects may each have a jobs.txt. The other's own command queues its failed lines anyway.
  void part_from_namesakes(std::span<const JobRecord> earlier, BatchWork& work) const {
    for (const JobRecord& job : earlier) {
      if ((job.batch == file_ && job.working_folder == origin_.folder) || job.has_succeeded())
        continue;
      if (job.is_under_way()) {
        throw UsageError(
            "the name {} belongs to jobs that are under way, from {}; give this batch a --name",
            name_, job.batch.empty() || job.batch == file_ ? job.working_folder : job.batch);
      }
      work.obsolete.push_back(job);
    }
  }

  void prepare(const BatchWork& work) {
    if (work.to_queue.empty() && work.under_way == 0) return;
    plan_ = flags_.job.plan(file_);
    if (work.to_queue.empty()) return;
    BatchOrders orders(options_);
    for (const std::size_t line : work.to_queue) {
      try {
        auto [run, arguments] = orders.order_for(lines_[line]);
        const JobFlags& own = run.flags.job;
        if (own.after != flags_.job.after || own.after_any != flags_.job.after_any ||
            own.notify != flags_.job.notify)
          own_plans_[orders_.size()] = own.plan(file_);
        orders_.push_back(std::move(run));
        arguments_.push_back(std::move(arguments));
      } catch (const Error& error) {
        throw UsageError("{}{}", where(line), error.what());
      }
    }
    outlines_ = outline_runs(orders_, [&](std::size_t i) { return where(work.to_queue[i]); });
    if (!outlines_.front().notice.empty()) print_note(outlines_.front().notice);
    for (RunOutline& outline : outlines_) outline.notice.clear();
    if (!flags_.launch.snapshot) return;
    origin_.take_snapshot(orders_);
    if (origin_.snapshot) print_note(origin_.snapshot->describe());
  }

  // In the job's own process.
  int live(std::size_t i, const std::string& task, Detachment detachment) try {
    const bool has_own = own_plans_.contains(i);
    JobPlan& plan = has_own ? own_plans_.at(i) : plan_;
    plan.name = name_;
    plan.batch = file_;
    plan.task = task;
    plan.notifies_end = orders_[i].flags.job.notify != flags_.job.notify;
    plan.invocation.arguments = arguments_[i];
    const auto drop = [](std::string_view /*text*/) {};
    Launcher launcher(std::move(detachment), {.result = drop, .message = drop});
    return launch_outlined(orders_[i], outlines_[i], plan, origin_, launcher);
  } catch (const std::exception& error) {
    print_error(hide_passwords(error.what()));
    return 1;
  }

  void tell(const BatchWork& work) const {
    std::string text = fmt::format("queued {} as {}", count_of(work.to_queue.size(), "job"), name_);
    if (work.succeeded > 0) text += fmt::format("; {} succeeded before", work.succeeded);
    if (work.under_way > 0) text += fmt::format("; {} already under way", work.under_way);
    print_note(fmt::format("{}\nsee them with: {}", text,
                           shell_line(std::vector<std::string>{"inspan", "ps", name_})));
    if (!work.orphans.empty()) {
      print_warning(fmt::format(
          "jobs whose lines have left the file are still under way; to end them:\ninspan stop {}",
          fmt::join(work.orphans, " ")));
    }
    if (find_enclosing_lease(current_environment()))
      print_warning(
          "this runs inside a job, so the batch shares its devices, and ends when it does");
    print_result(name_ + "\n");
  }

  const BatchFlags& flags_;
  Path jobs_ = jobs_folder(current_environment());
  RunOrigin origin_;
  std::vector<BatchLine> lines_;
  std::string name_;
  std::string file_;
  Json options_;
  JobPlan plan_;
  // For each job to queue.
  std::vector<RunOrder> orders_;
  std::vector<std::vector<std::string>> arguments_;
  std::vector<RunOutline> outlines_;
  std::map<std::size_t, JobPlan> own_plans_;  // where a line's own options differ from the batch's
};

}  // namespace

Subcommand add_batch(CLI::App& app) {
  auto flags = std::make_shared<BatchFlags>();
  auto* parser = app.add_subcommand("batch", "Queue a job for each line of a file");
  parser
      ->add_option("FILE", flags->file, "Commands as you type them in a shell, or - for the input")
      ->required()
      ->option_text(" ");
  flags->job.add_to(*parser);
  flags->launch.add_to(*parser);
  flags->launch.add_snapshot_to(*parser);
  parser->get_option("--name")->description("What to call its jobs (default: the file's name)");
  parser->get_option("--detach")->group("");
  parser->footer(
      "The same command again queues only what has not succeeded and is not under way.\n\n"
      "Example:\n  inspan batch ablations.txt --name ablate --memory 10G");
  const auto run = [flags, parser](const auto&) {
    BatchSubmission(*flags, given_options(*parser)).submit();
    return 0;
  };
  return {.parser = parser,
          .run = run,
          .offers = {{"--after", offer_jobs(true)}, {"--after-any", offer_jobs(true)}}};
}

}  // namespace inspan

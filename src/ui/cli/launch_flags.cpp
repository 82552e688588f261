#include "ui/cli/launch_flags.h"

#include <CLI/CLI.hpp>

#include "base/numbers.h"
#include "base/secrets.h"
#include "base/text.h"
#include "jobs/launch/other_launchers/fit_to_lease.h"
#include "machine/device/visibility.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

CLI::Option* add_size(CLI::App& parser, const std::string& name,
                      const std::function<void(Bytes)>& store, const std::string& help) {
  const auto read = [name, store](const std::string& text) {
    const auto bytes = text == "0" ? std::optional<Bytes>(0) : parse_bytes(text);
    if (!bytes) throw UsageError("{} takes a size such as 20G or 512M (got \"{}\")", name, text);
    store(*bytes);
  };
  return parser.add_option_function<std::string>(name, read, help)->option_text("SIZE");
}

}  // namespace

void LaunchFlags::add_to(CLI::App& parser) {
  parser.add_option("-g,--gpus", gpus, "How many devices a job gets (default 1)")
      ->transform(is_count())
      ->option_text("N");
  parser.add_option("--devices", devices, "The pool to take them from, such as 4-7 or 0,2")
      ->option_text("LIST");
  parser.add_flag("--single", single, "Start one process that sees them all, not one a device");
  parser.add_flag("--cpu", cpu, "Lease CPU cores, and hide the GPUs from the job");
  const auto read_share = [this](Bytes size) {
    if (size > 0 && size < mebibyte)
      throw UsageError("--memory takes 1M or more, or 0 for a whole GPU");
    share = (size + mebibyte - 1) / mebibyte * mebibyte;
  };
  add_size(parser, "--memory", read_share,
           "Lease so much of a GPU, such as 10G, and share the rest");
  add_size(
      parser, "--min-memory", [this](Bytes size) { min_memory = size; },
      "Take only GPUs with this much free, such as 20G");
  parser.add_flag("--allow-busy", allow_busy, "Also take a GPU that an outside process uses");
  add_duration(
      parser, "--max-wait", [this](auto time) { max_wait = time; },
      "Give up after waiting so long; 0 does not wait");
  add_duration(
      parser, "--time-limit", [this](auto time) { limits.time = time; },
      "End a job after 90s, 10m, 2h or the like");
  add_duration(
      parser, "--stall-timeout", [this](auto time) { limits.stall = time; },
      "End a job that makes no progress for so long");
  add_duration(
      parser, "--idle-timeout", [this](auto time) { limits.idle = time; },
      "End a job whose GPUs have run nothing for so long");
  add_duration(
      parser, "--stall-warning", [this](auto time) { limits.stall_warning = time; },
      "Show its stacks after so long (default 2m; 0 never)");
  add_duration(
      parser, "--grace", [this](auto time) { limits.grace = time; },
      "How long ranks get to save and end (default 10s)");
  parser
      .add_option("--max-restarts", limits.restarts,
                  "Restart all ranks after a failure, up to N times")
      ->transform(is_count(0))
      ->option_text("N");
  parser.add_flag("--detach", detach, "Print a job id, and go on in the background");
}

void LaunchFlags::add_snapshot_to(CLI::App& parser) {
  parser.add_flag("--snapshot", snapshot, "Run from a copy of the git checkout as it is now");
}

PoolOptions LaunchFlags::pool_options(const std::optional<LauncherPlan>& launcher) const {
  PoolOptions options{.cpu = cpu, .min_memory = min_memory, .share = share, .caller = caller};
  if (devices) options.indices = parse_device_list(*devices);
  options.needs_numbers = launcher && launcher->needs_numbers();
  if (launcher && launcher->gpus) {
    const auto& [listed, source] = *launcher->gpus;
    if (cpu) throw UsageError("--cpu hides the GPUs, but {} names some; leave one out", source);
    if (options.indices && !std::ranges::includes(*options.indices, listed)) {
      throw UsageError(
          "{} names GPUs outside --devices {}\nleave the list out, and the launcher "
          "takes the leased GPUs",
          source, devices.value_or(""));
    }
    options.launcher_gpus = Restriction{.setting = source, .visible = listed};
  }
  return options;
}

Pool LaunchFlags::pool(const std::optional<LauncherPlan>& launcher) const {
  const PoolOptions options = pool_options(launcher);
  return waiting_for_driver([&] { return Pool(options, current_environment()); });
}

std::optional<std::size_t> LaunchFlags::device_count(const std::optional<LauncherPlan>& launcher,
                                                     Pool& pool) const {
  if (!launcher) return gpus;
  const bool on_gpus = pool.machine().kind() == DeviceKind::gpu;
  const auto count = devices_for(
      *launcher, {.count = gpus, .on_gpus = on_gpus, .may_crowd = single}, print_warning);
  if (!count || !launcher->ranks) return count;
  if (launcher->ranks->value > *count) pool.need_sharing(launcher->ranks->source);
  // People debug with more ranks than they have cores.
  return on_gpus || gpus ? count
                         : std::min(*count, std::max<std::size_t>(pool.devices().size(), 1));
}

LeaseRequest LaunchFlags::request(std::size_t count, std::span<const std::string> command) const {
  return {.demand = {.count = count,
                     .min_memory = min_memory,
                     .allow_busy = allow_busy,
                     .share = share},
          .command = shell_line_without_passwords(command),
          .max_wait = max_wait};
}

JobOptions LaunchFlags::job_options(std::span<const std::string> command, const Pool& pool,
                                    Interpreter interpreter, bool is_trial) const {
  const Environment environment = current_environment();
  const Command resolved = resolve_command(command, environment, interpreter);
  return {.command = resolved,
          .environment = environment,
          .single = single || is_launcher(resolved.arguments),
          .limits = limits,
          .cores = cores_per_device(pool.machine()),
          .adjust = [is_trial](Command& started, Environment& variables) {
            // Read anew, since a config file may have changed during the wait.
            if (const auto launcher = read_launcher(started.arguments, variables))
              fit_to_lease(*launcher, is_trial, started, variables);
          }};
}

std::vector<std::string> LaunchFlags::run_words(std::size_t count) const {
  std::vector<std::string> words{"inspan", "run", "-g", std::to_string(count)};
  if (devices) words.insert(words.end(), {"--devices", *devices});
  if (min_memory > 0) words.insert(words.end(), {"--min-memory", format_bytes(min_memory)});
  if (share > 0) words.insert(words.end(), {"--memory", fmt::format("{}M", share / mebibyte)});
  if (cpu) words.emplace_back("--cpu");
  if (single) words.emplace_back("--single");
  words.emplace_back("--");
  return words;
}

Json given_options(const CLI::App& parser) {
  Json given = Json::object();
  for (const CLI::Option* option : parser.get_options()) {
    if (option->count() == 0 || option->get_lnames().empty()) continue;
    const bool is_flag = option->get_items_expected_min() == 0;
    if (is_flag && !option->as<bool>()) continue;
    given[option->get_lnames().front()] = is_flag ? Json(true) : Json(option->results());
  }
  return given;
}

std::vector<std::string> option_words(const Json& given) {
  std::vector<std::string> words;
  for (const auto& [name, values] : given.items()) {
    for (const Json& value : values)
      words.push_back("--" + name + (value.is_string() ? "=" + value.get<std::string>() : ""));
  }
  return words;
}

CLI::Option* add_duration(CLI::App& parser, const std::string& name,
                          const std::function<void(Clock::duration)>& store,
                          const std::string& help) {
  const auto read = [name, store](const std::string& text) {
    const auto duration = parse_duration(text);
    if (!duration)
      throw UsageError("{} takes a duration such as 90s, 10m or 2h (got \"{}\")", name, text);
    store(*duration);
  };
  return parser.add_option_function<std::string>(name, read, help)->option_text("TIME");
}

Clock::duration parse_seconds(std::string_view option, const std::string& text) {
  auto duration = parse_duration(text);
  if (!duration && !text.empty() && is_digit(text.back())) duration = parse_duration(text + "s");
  if (duration && *duration >= 100ms && *duration <= 1h) return *duration;
  throw UsageError("{} takes seconds from 0.1 to 3600 (got \"{}\")", option, text);
}

CLI::Validator is_count(int least) {
  return {[least](std::string& text) {
            const auto count = parse_integer(text).value_or(-1);
            if (count < least || count > 1'000'000'000) {
              return fmt::format("must be a count of {} or more (got \"{}\")", least, text);
            }
            // CLI11 would read a leading zero as octal.
            text = std::to_string(count);
            return std::string();
          },
          ""};
}

std::optional<std::string> cpu_notice(const Pool& pool, const LaunchFlags& flags) {
  if (pool.machine().kind() != DeviceKind::cpu || pool.is_nested()) return std::nullopt;
  return fmt::format("{}each CPU core is one device ({} here){}",
                     flags.cpu ? "" : "no NVIDIA driver is installed, so ",
                     pool.machine().devices().size(),
                     flags.share > 0 ? ", and --memory takes a whole one" : "");
}

}  // namespace inspan

#include "cli/launch_flags.h"

#include "base/numbers.h"
#include "base/text.h"
#include "device/visibility.h"

namespace inspan {

void LaunchFlags::add_to(CLI::App& parser) {
  parser.add_option("-g,--gpus", gpus, "How many devices a job gets (default 1)")
      ->transform(is_count())
      ->option_text("N");
  parser.add_option("--devices", devices, "The pool to take them from, such as 4-7 or 0,2")
      ->option_text("LIST");
  parser.add_flag("--single", single, "Start one process that sees them all, not one a device");
  parser.add_flag("--cpu", cpu, "Lease CPU cores, and hide the GPUs from the job");
}

PoolOptions LaunchFlags::pool_options() const {
  PoolOptions options{.cpu = cpu};
  if (devices) options.indices = parse_device_list(*devices);
  return options;
}

JobOptions LaunchFlags::job_options(std::span<const std::string> command, const Pool& pool) const {
  const Environment environment = current_environment();
  return {.command = resolve_command(command, environment),
          .environment = environment,
          .single = single || is_launcher(command),
          .threads = thread_budget(pool.machine())};
}

CLI::Validator is_count() {
  return {[](std::string& text) {
            const auto count = parse_integer(text).value_or(0);
            if (count < 1 || count > 1'000'000'000) {
              return fmt::format("must be a count of 1 or more (got \"{}\")", text);
            }
            // CLI11 would read a leading zero as octal.
            text = std::to_string(count);
            return std::string();
          },
          ""};
}

std::optional<std::string> cpu_notice(const Pool& pool, bool asked_for) {
  if (pool.machine().kind() != DeviceKind::cpu || pool.is_nested()) return std::nullopt;
  return fmt::format("{}each CPU core is one device ({} here)",
                     asked_for ? "" : "no NVIDIA driver is installed, so ",
                     pool.machine().devices().size());
}

}  // namespace inspan

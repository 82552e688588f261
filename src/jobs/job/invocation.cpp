#include "jobs/job/invocation.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"

namespace inspan {
namespace {

constexpr const char* invocation_file = "invocation.msgpack";

bool stays_out(const Environment::value_type& variable) {
  const std::string name = lowercase(variable.first);
  const auto parts = split(name, '_');
  const auto is_secret = [](std::string_view part) {
    return std::ranges::any_of(
        split("key token secret pass passwd password auth credentials webhook", ' '),
        [&](std::string_view word) { return part.ends_with(word); });
  };
  return std::ranges::any_of(parts, is_secret) ||
         hide_passwords(variable.second) != variable.second ||
         is_one_of(parts.front(), "ssh tmux xdg dbus slurm") ||
         is_one_of(name, "display krb5ccname inspan_lease inspan_nested inspan_job");
}

}  // namespace

void store_invocation(const Path& job_folder, const Invocation& invocation) {
  Environment kept = invocation.environment;
  std::erase_if(kept, stays_out);
  auto arguments = invocation.arguments;
  std::ranges::transform(arguments, arguments.begin(), hide_passwords);
  // MessagePack, because arguments and variables need not be UTF-8.
  std::string bytes;
  nlohmann::json::to_msgpack({{"version", 1}, {"arguments", arguments}, {"environment", kept}},
                             bytes);
  const Fd file(open((job_folder / invocation_file).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  write_all(file.get(), bytes);
}

Invocation read_invocation(const JobRecord& job, const Environment& current) {
  Invocation invocation;
  try {
    const auto json =
        nlohmann::json::from_msgpack(read_file(job.folder / invocation_file).value_or(""));
    invocation = {json.at("arguments"), json.at("environment")};
  } catch (const Json::exception&) {
    invocation = {};
  }
  const bool had_password = std::ranges::any_of(invocation.arguments, [](const auto& word) {
    return contains(word, ":***") || contains(word, "password=***");
  });
  if (invocation.arguments.empty() || had_password) {
    throw Error("{} cannot be rerun, since {}\nstart it again in {}; its command was: {}",
                job.label(),
                had_password ? "its password was not kept"
                             : "a script or an earlier release started it, and kept no options",
                job.working_folder, job.command);
  }
  for (const auto& variable : current) {
    if (stays_out(variable)) invocation.environment.insert(variable);
  }
  return invocation;
}

}  // namespace inspan

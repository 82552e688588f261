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

// The login's own, or an enclosing job's.
bool is_passing(const Environment::value_type& variable) {
  const std::string& name = variable.first;
  return is_one_of(split(name, '_').front(), "SSH TMUX DBUS SLURM") ||
         name.starts_with("XDG_SESSION") ||
         is_one_of(name,
                   "XDG_RUNTIME_DIR XDG_STATE_HOME DISPLAY KRB5CCNAME INSPAN_LEASE_DIR "
                   "INSPAN_LEASE INSPAN_NESTED "
                   "INSPAN_JOB");
}

}  // namespace

void store_invocation(const Path& job_folder, const Invocation& invocation) {
  Environment kept = invocation.environment;
  std::erase_if(kept, is_passing);
  std::vector<std::string> secrets;
  for (const auto& [name, value] : kept) {
    if (looks_secret(name, value)) secrets.push_back(name);
  }
  for (const auto& name : secrets) kept.erase(name);
  auto arguments = invocation.arguments;
  std::ranges::transform(arguments, arguments.begin(), hide_passwords);
  // MessagePack, because arguments and variables need not be UTF-8.
  std::string bytes;
  nlohmann::json::to_msgpack(
      {{"version", 1}, {"arguments", arguments}, {"environment", kept}, {"secrets", secrets}},
      bytes);
  const Fd file(open((job_folder / invocation_file).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  write_all(file.get(), bytes);
}

Invocation read_invocation(const JobRecord& job, const Environment& current, const Notify& warn) {
  Invocation invocation;
  std::vector<std::string> secrets;
  try {
    const auto json =
        nlohmann::json::from_msgpack(read_file(job.folder / invocation_file).value_or(""));
    invocation = {json.at("arguments"), json.at("environment")};
    secrets = json.at("secrets");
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
    if (std::erase(secrets, variable.first) > 0 || is_passing(variable) ||
        looks_secret(variable.first, variable.second))
      invocation.environment.insert(variable);
  }
  if (!secrets.empty()) {
    warn(fmt::format(
        "the rerun lacks {}: secrets are not stored, and this shell has none of that name",
        join(secrets, ", ")));
  }
  return invocation;
}

}  // namespace inspan

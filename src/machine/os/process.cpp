#include "machine/os/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "machine/os/proc.h"
#include "machine/os/signals.h"

namespace inspan {
namespace {

std::vector<char*> to_pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it allocates nothing. Returns only on failure.
void become(const SpawnOptions& options, pid_t parent, char* const* argv, char* const* envp) {
  if (options.die_with_parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) return;
  }
  if (options.grouping == Grouping::new_session) {
    setsid();
  } else {
    setpgid(0, options.grouping == Grouping::join_group ? options.group : 0);
  }
  for (int stream = 0; stream < 3; ++stream) {
    if (options.streams[stream] >= 0 && dup2(options.streams[stream], stream) < 0) return;
  }
  for (const int fd : options.passed_fds) fcntl(fd, F_SETFD, 0);
  // Unlike execve, this hands a script with no "#!" line to /bin/sh, as a shell would.
  execvpe(options.program.c_str(), argv, envp);
}

[[noreturn]] void throw_cannot_run(const std::string& name, int code) {
  std::error_code ignored;
  if (code == ENOENT && std::filesystem::exists(name, ignored)) {
    throw NotFoundError(
        "cannot run {}: its interpreter was not found; check its \"#!\" line, and that it has no "
        "Windows line ends",
        name);
  }
  if (code == ENOENT) throw NotFoundError("cannot run {}: no such file", name);
  throw NotExecutableError("cannot run {}: {}", name, errno_text(code));
}

// Zero if the file can be run.
int check_executable(const Path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

}  // namespace

ExitStatus ExitStatus::from_wait(int status) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

std::string ExitStatus::describe() const {
  if (signal != 0) return "was killed by " + signal_name(signal);
  return fmt::format("exited with status {}", code);
}

pid_t spawn(const SpawnOptions& options) {
  auto arguments = options.arguments;
  std::vector<std::string> variables;
  variables.reserve(options.environment.size());
  for (const auto& [name, value] : options.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  const auto argv = to_pointers(arguments);
  const auto envp = to_pointers(variables);

  Pipe errors = make_pipe();
  fcntl(errors.read.get(), F_SETFL, 0);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("start a process");
  if (child == 0) {
    become(options, parent, argv.data(), envp.data());
    const int code = errno;
    [[maybe_unused]] const auto written = write(errors.write.get(), &code, sizeof code);
    _exit(127);
  }
  errors.write.close();
  int code = 0;
  if (TEMP_FAILURE_RETRY(read(errors.read.get(), &code, sizeof code)) <= 0) return child;
  wait_for(child);
  throw_cannot_run(options.program.string(), code);
}

ExitStatus wait_for(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return ExitStatus::from_wait(status);
}

bool signal_process(pid_t pid, std::uint64_t start_ticks, int signal) {
  // An open /proc folder stays with one process. Checked after opening, it cannot be another's.
  const Fd process(open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto now = read_process_stat(pid);
  struct stat owner{};
  if (!now || now->start_ticks != start_ticks || fstat(process.get(), &owner) != 0 ||
      owner.st_uid != geteuid()) {
    return false;
  }
  constexpr int pidfd_send_signal = 424;  // from Linux 5.1; too new for our headers
  if (syscall(pidfd_send_signal, process.get(), signal, nullptr, 0) == 0) return true;
  return errno != ESRCH && kill(pid, signal) == 0;
}

Path find_program(const std::string& name, const Environment& environment) {
  if (contains(name, "/")) {
    if (const int code = check_executable(name)) throw_cannot_run(name, code);
    return name;
  }
  const std::string path = lookup(environment, "PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  std::optional<Path> denied;
  std::error_code ignored;
  for (const auto folder : split(path, ':')) {
    Path candidate = Path(folder.empty() ? "." : folder) / name;
    if (!std::filesystem::is_regular_file(candidate, ignored)) continue;
    if (check_executable(candidate) == 0) return candidate;
    denied = denied.value_or(candidate);
  }
  if (denied) throw_cannot_run(denied->string(), EACCES);
  const bool is_here = std::filesystem::is_regular_file(name, ignored);
  throw NotFoundError("cannot run {}: not found on PATH{}", name,
                      is_here ? "; did you mean ./" + name + "?" : "");
}

}  // namespace inspan

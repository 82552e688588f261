// Loaded with LD_PRELOAD into a C++ or a Python trainer alike, this writes the operators that its
// main thread calls to the file in OPERATOR_LOG, one a line. Operators that other operators call
// are left out, as they differ between devices.

#include <ATen/record_function.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string_view>

namespace {

thread_local int depth = 0;

// The autograd engine records its own steps too.
bool is_operator(const at::RecordFunction& call) {
  return std::string_view(call.name()).starts_with("aten::");
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
  if (!is_operator(call)) return nullptr;
  // A forked loader worker keeps the process id that was stored here.
  static const pid_t trainer = getpid();
  static const char* const path = std::getenv("OPERATOR_LOG");
  static std::ofstream log(path != nullptr ? path : "/dev/null");
  if (depth++ == 0 && syscall(SYS_gettid) == trainer) log << call.name() << '\n' << std::flush;
  return nullptr;
}

void leave(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  if (is_operator(call)) --depth;
}

[[gnu::constructor]] void start_logging() {
  at::addGlobalCallback(
      at::RecordFunctionCallback(enter, leave).scopes({at::RecordScope::FUNCTION}));
}

}  // namespace

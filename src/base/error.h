#pragma once

#include <cerrno>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace inspan {

// A failure whose message is for the user: it names the subject, the value and the next step.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  // Absent where the command's own status for failures applies.
  virtual std::optional<int> exit_status() const { return std::nullopt; }
};

template <int Status>
class ErrorWithStatus : public Error {
 public:
  using Error::Error;
  std::optional<int> exit_status() const override { return Status; }
};

using UsageError = ErrorWithStatus<2>;
using NotExecutableError = ErrorWithStatus<126>;
using NotFoundError = ErrorWithStatus<127>;

std::string errno_text(int code = errno);

// Throws "cannot <action>: <what errno says>".
[[noreturn]] void throw_errno(std::string_view action, int code = errno);

// How a library tells the user something that is not a failure.
using Notify = std::function<void(const std::string&)>;

}  // namespace inspan

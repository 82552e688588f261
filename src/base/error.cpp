#include "base/error.h"

#include <system_error>

namespace inspan {

std::string errno_text(int code) {
  return std::generic_category().message(code);
}

void throw_errno(std::string_view action, int code) {
  throw Error("cannot {}: {}", action, errno_text(code));
}

}  // namespace inspan

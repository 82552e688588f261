#include "base/messages.h"

#include "base/file.h"
#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

void print_labelled(std::string_view label, const std::string& message) {
  write_all(STDERR_FILENO, labelled(label, trim(message)));
}

}  // namespace

void print_note(const std::string& message) {
  print_labelled("inspan", message);
}

void print_warning(const std::string& message) {
  print_labelled("warning", message);
}

void print_error(const std::string& message) {
  print_labelled("error", message);
}

}  // namespace inspan

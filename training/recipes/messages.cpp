#include "recipes/messages.h"

#include <cstdio>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {

void print_labelled(std::string_view label, const std::string& message) {
  std::string text;
  for (const auto line : split(trim(message), '\n'))
    text += (text.empty() ? std::string(label) : std::string(label.size(), ' ')) + printable(line) +
            "\n";
  std::fputs(text.c_str(), stderr);
}

void print_warning(const std::string& message) {
  print_labelled("warning: ", message);
}

}  // namespace inspan

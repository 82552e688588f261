// inspan-train: one rank of a recipe. `inspan train` leases devices and starts it on each.

#include <span>
#include <string_view>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "inspan/memory.h"
#include "recipes/images.h"

namespace {

void run_recipe(int argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) != "images")
    throw inspan::UsageError("name a recipe first: images");
  const auto settings = inspan::parse_image_settings(argc - 1, argv + 1);
  if (!settings) return;
  if (!settings->predict.empty()) return inspan::predict_images(*settings);
  inspan::train_images(*settings);
}

void print_failure(const std::string& message) {
  std::string text;
  for (const auto line : inspan::split(inspan::trim(message), '\n'))
    text += (text.empty() ? "error: " : "       ") + inspan::printable(line) + "\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run_recipe(argc, argv);
    return 0;
  } catch (const inspan::Error& error) {
    print_failure(error.what());
    return error.exit_status().value_or(1);
  } catch (const std::exception& error) {
    print_failure(inspan::message_of(error));
    if (inspan::is_out_of_memory(error))
      print_failure("out of memory; pass --accumulate auto, which keeps the batch size");
    return 1;
  }
}

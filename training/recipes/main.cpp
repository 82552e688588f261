// inspan-train: one rank of a recipe. `inspan train` leases devices and starts it on each.

#include <string_view>

#include "base/error.h"
#include "base/messages.h"
#include "comm/bytes.h"
#include "comm/libtorch_version.h"
#include "inspan/memory.h"
#include "recipes/images/images.h"
#include "recipes/squad/squad.h"

namespace {

void run_recipe(int argc, char** argv) {
  const std::string_view recipe = argc < 2 ? "" : argv[1];
  if (recipe == "squad") {
    if (const auto settings = inspan::parse_squad_settings(argc - 1, argv + 1))
      inspan::run_squad(*settings);
    return;
  }
  if (recipe != "images") throw inspan::UsageError("name a recipe first: images or squad");
  const auto settings = inspan::parse_image_settings(argc - 1, argv + 1);
  if (!settings) return;
  if (!settings->predict.empty()) return inspan::predict_images(*settings);
  inspan::train_images(*settings);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    inspan::check_libtorch();
    run_recipe(argc, argv);
    return 0;
  } catch (const inspan::Error& error) {
    inspan::print_error(error.what());
    return error.exit_status().value_or(1);
  } catch (const std::exception& error) {
    inspan::print_error(inspan::message_of(error));
    if (inspan::is_out_of_memory(error)) {
      inspan::print_error(
          "out of memory; pass --accumulate auto, which keeps the batch size\n"
          "if even one sample does not fit, try --amp bf16, smaller inputs or a smaller model");
    }
    return 1;
  }
}

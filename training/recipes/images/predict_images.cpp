#include <ATen/Functions.h>

#include "base/error.h"
#include "base/messages.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "comm/bytes.h"
#include "images/names.h"
#include "models/image_models.h"
#include "recipes/images/image_config.h"
#include "recipes/images/images.h"
#include "recipes/images/skip_log.h"

namespace inspan {
namespace {

std::shared_ptr<ImageModel> load_saved_model(const RunFolder& out, const ImageConfig& config) {
  const auto model = make_image_model(config.architecture, std::ssize(config.classes));
  const Path file = out.path() / "model.safetensors";
  const State weights = load_safetensors(file);
  try {
    load_state(*model, weights);
  } catch (const Error& error) {
    throw Error("{} does not fit its config.json: {}", file.string(), error.what());
  }
  model->eval();
  return model;
}

// A collective. For each image: its label and that label's probability, which is 0 if it is
// skipped.
at::Tensor label_all(ImageModel& model, Loader& loader, std::int64_t images,
                     ProgressMeter& progress) {
  const at::NoGradGuard no_graph;
  const at::Tensor results =
      at::zeros({images, 2}, at::dtype(at::kDouble).device(loader.world().device()));
  for (const Batch& batch : loader) {
    if (batch.weight == 0) continue;
    const auto [probability, label] = model.forward(batch.input()).softmax(1, at::kDouble).max(1);
    results.index_copy_(0, batch.tensors.at(2), at::stack({label.to(at::kDouble), probability}, 1));
    progress.advance(loader.sampler().step(), "labelling");
  }
  progress.clear();
  loader.world().all_reduce(results);
  return results.cpu();
}

// Returns how many have a label.
std::int64_t print_labels(const at::Tensor& results, const ImageFolder& images,
                          const ImageConfig& config, const SkipLog* skips_for_json) {
  const auto rows = results.accessor<double, 2>();
  std::int64_t count = 0;
  if (skips_for_json != nullptr) fmt::print("{{\"predictions\": [");
  for (std::int64_t i = 0; i < images.size(); ++i) {
    if (rows[i][1] == 0) continue;
    const std::string path = as_utf8(images.file(i));
    const std::string& label = config.classes.at(static_cast<std::size_t>(rows[i][0]));
    if (skips_for_json != nullptr) {
      fmt::print("{}\n  {}", count == 0 ? "" : ",",
                 dump_json({{"path", path}, {"label", label}, {"probability", rows[i][1]}}));
    } else {
      fmt::print("{}\t{}\t{:.4f}\n", printable(path), printable(label), rows[i][1]);
    }
    ++count;
  }
  if (skips_for_json != nullptr) {
    fmt::print("],\n\"skipped\": {},\n\"skipped_files\": {}}}\n", skips_for_json->count(),
               dump_json(skips_for_json->to_json(), 2));
  }
  if (std::fflush(stdout) != 0) throw_errno("write the labels");
  return count;
}

}  // namespace

void predict_images(const ImageSettings& settings) {
  const RunFolder out(settings.out);
  const auto config = ImageConfig::load(out);
  const auto model = load_saved_model(out, config);
  for (const auto& path : settings.predict) {
    if (std::error_code ignored; !std::filesystem::exists(path, ignored))
      throw UsageError("--predict {} does not exist", path);
  }
  const auto images =
      ImageFolder::unlabelled(std::vector<Path>(settings.predict.begin(), settings.predict.end()));
  const auto dataset = std::make_shared<ImageDataset>(images, reading(settings, config.input));
  if (settings.only_check) {
    if (!settings.for_training.empty()) {
      print_warning(fmt::format("--predict uses the model in {} as it is, and ignores {}",
                                printable(out.path().string()),
                                printable(join(settings.for_training, ", "))));
    }
    return;
  }

  const auto world = World::from_environment();
  check_same_on_all_ranks(world, images.fingerprint(), "images");
  model->to(world.device());
  Loader loader(dataset, world, evaluating(settings, world), loading(settings, world));
  ProgressMeter progress(settings.progress_on(world), loader.sampler().steps_per_epoch(),
                         static_cast<double>(loader.sampler().options().batch_size), "images");
  const at::Tensor results = label_all(*model, loader, images.size(), progress);
  SkipLog skips(world);
  skips.gather(dataset->skipped());
  if (world.rank() != 0) return;
  if (print_labels(results, images, config, settings.json ? &skips : nullptr) == 0)
    throw Error("there is no usable image in {}", join(settings.predict, ", "));
  if (skips.count() > 0) print_note(fmt::format("skipped {}", count_of(skips.count(), "file")));
}

}  // namespace inspan

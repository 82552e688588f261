// The C functions that python/inspan/_images/library.py calls through ctypes. They use nothing of
// Python or PyTorch, so one build serves every release of both, and no call holds the GIL.
//
// A call that fails returns null or -1, and inspan_error() then has the reason. Text that a call
// returns is valid until the same thread's next call.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/json.h"
#include "base/launch_variables.h"
#include "base/units.h"
#include "binding/batch_drawer.h"
#include "core/order.h"
#include "images/names.h"

namespace inspan {
namespace {

thread_local std::string last_error;
thread_local std::string last_text;

template <typename Work, typename Result = std::invoke_result_t<Work>>
Result guarded(const Work& work) noexcept {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else {
    return -1;
  }
}

const char* lend(std::string text) {
  return (last_text = std::move(text)).c_str();
}

ImageOptions options_from(const Json& given) {
  const auto cache = given.at("cache").get<std::string>();
  const auto cache_bytes = cache == "0" ? 0 : parse_bytes(cache);
  if (!cache_bytes) throw Error("cache takes a size such as 8G (got \"{}\")", cache);
  const auto augment = given.at("augment").get<std::string>();
  if (augment != "crop" && augment != "flip" && augment != "none")
    throw Error(R"(augment must be "crop", "flip" or "none" (got "{}"))", augment);
  return {.size = given.at("size"),
          .augment = augment == "crop"   ? Augment::crop
                     : augment == "flip" ? Augment::flip
                                         : Augment::none,
          .crop_fraction = given.at("crop_fraction"),
          .min_crop = given.at("min_crop"),
          .mean = given.at("mean"),
          .stddev = given.at("std"),
          .channels_last = given.at("channels_last"),
          .cache_bytes = static_cast<std::int64_t>(*cache_bytes),
          .max_pixels = given.at("max_pixels"),
          .strict = given.at("strict")};
}

}  // namespace

extern "C" {

// It changes whenever a function below does.
std::int64_t inspan_interface() {
  return 1;
}

const char* inspan_error() {
  return last_error.c_str();
}

// `classes` is a JSON list.
ImageFolder* inspan_list_folder(const char* root, const char* classes) {
  return guarded(
      [&] { return new ImageFolder(root, Json::parse(classes).get<std::vector<std::string>>()); });
}

ImageFolder* inspan_list_samples(const char* const* paths, const std::int64_t* labels,
                                 std::int64_t count, const char* root, const char* classes) {
  return guarded([&] {
    std::vector<std::pair<Path, std::int64_t>> samples;
    for (std::int64_t i = 0; i < count; ++i) samples.emplace_back(paths[i], labels[i]);
    return new ImageFolder(ImageFolder::from_samples(
        samples, Json::parse(classes).get<std::vector<std::string>>(), root));
  });
}

void inspan_free_list(const ImageFolder* list) {
  delete list;
}

// As JSON.
const char* inspan_describe(const ImageFolder* list) {
  return guarded(
      [&] { return lend(dump_json({{"size", list->size()}, {"classes", list->classes()}})); });
}

const char* inspan_file(const ImageFolder* list, std::int64_t index) {
  return guarded([&] { return lend(list->file(index)); });
}

std::int64_t inspan_labels(const ImageFolder* list, std::int64_t* labels) {
  for (std::int64_t i = 0; i < list->size(); ++i) labels[i] = list->label(i);
  return 0;
}

// The order of the samples in an epoch, which is that of DistributedSampler.
std::int64_t inspan_shuffle(std::int64_t* indices, std::int64_t count, std::uint64_t seed,
                            std::int64_t epoch) {
  return guarded([&] {
    auto engine = engine_for_epoch(seed, epoch);
    std::iota(indices, indices + count, 0);
    shuffle_indices({indices, indices + count}, engine);
    return count;
  });
}

std::int64_t inspan_cores_of_rank() {
  cpu_set_t cores{};
  const int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  try {
    return cores_of_rank(process_variable, allowed,
                         static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
  } catch (const std::exception&) {
    return allowed;  // a script that starts its own ranks, as Lightning does, sets only some
                     // variables
  }
}

// `options` is a JSON object.
BatchDrawer* inspan_open_drawer(const ImageFolder* list, const char* options) {
  return guarded([&] { return new BatchDrawer(*list, options_from(Json::parse(options))); });
}

std::int64_t inspan_add_threads(const BatchDrawer* drawer, std::int64_t count) {
  return guarded([&] {
    drawer->add_threads(static_cast<int>(count));
    return count;
  });
}

void inspan_free_drawer(const BatchDrawer* drawer) {
  delete drawer;
}

// A JSON object of paths and reasons.
const char* inspan_skipped(const BatchDrawer* drawer) {
  return guarded([&] {
    nlohmann::json files = nlohmann::json::object();
    for (const auto& [path, reason] : drawer->reader().skipped())
      files[as_utf8(path)] = as_utf8(reason);
    return lend(files.dump());
  });
}

BatchTicket* inspan_order(const BatchDrawer* drawer, const std::int64_t* indices,
                          std::int64_t count, std::uint64_t seed, std::int64_t epoch, void* images,
                          bool as_bytes, std::int64_t* labels) {
  return guarded([&] {
    BatchOrder order{.indices = {indices, indices + count},
                     .seed = seed,
                     .epoch = epoch,
                     .images = static_cast<float*>(images),
                     .labels = labels};
    if (as_bytes) order.images = static_cast<std::uint8_t*>(images);
    return new BatchTicket(drawer->order(std::move(order)));
  });
}

// The samples in the batch, or -2 while it is under way.
std::int64_t inspan_wait(const BatchTicket* ticket, std::int64_t milliseconds) {
  return guarded(
      [&] { return ticket->wait(std::chrono::milliseconds(milliseconds)).value_or(-2); });
}

void inspan_cancel(const BatchTicket* ticket) {
  ticket->cancel();
}

void inspan_free_ticket(const BatchTicket* ticket) {
  delete ticket;
}

// libtiff refers to these. The wheel leaves out their library, because it needs a newer C++ runtime
// than a program may have loaded, and no file with LERC compression gets as far as a decoder.
// NOLINTBEGIN(readability-identifier-naming)
unsigned lerc_decode() {
  return 1;
}
unsigned lerc_encodeForVersion() {
  return 1;
}
unsigned lerc_getBlobInfo() {
  return 1;
}
// NOLINTEND(readability-identifier-naming)

}  // extern "C"

}  // namespace inspan

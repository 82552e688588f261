#include "recipes/images/image_config.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/terminal_text.h"

namespace inspan {
namespace {

constexpr int config_format = 1;

// 0.485, rather than all the digits of the nearest float.
Json as_typed(const std::array<float, 3>& values) {
  Json list = Json::array();
  for (const float value : values) list.push_back(or_null(parse_real(fmt::to_string(value))));
  return list;
}

}  // namespace

void ImageConfig::save(const RunFolder& folder) const {
  folder.write("config.json", {{"inspan_format", config_format},
                               {"architecture", architecture},
                               {"num_classes", classes.size()},
                               {"label_names", classes},
                               {"pretrained_cfg",
                                {{"input_size", {3, input.size, input.size}},
                                 {"interpolation", "bilinear"},
                                 {"crop_pct", input.crop_fraction},
                                 {"crop_mode", "center"},
                                 {"mean", as_typed(input.mean)},
                                 {"std", as_typed(input.stddev)},
                                 {"num_classes", classes.size()},
                                 {"first_conv", "conv1"},
                                 {"classifier", "fc"}}}});
  std::string lines;
  for (const auto& name : classes) lines += printable(name) + "\n";
  replace_file(folder.path() / "classes.txt", lines, Durability::on_disk);
}

ImageConfig ImageConfig::load(const RunFolder& folder) {
  const Path file = folder.path() / "config.json";
  const auto text = read_whole_file(file);
  if (!text)
    throw UsageError("{} has no model yet: {} is missing", folder.path().string(), file.string());
  const Json json = parse_json(*text);
  try {
    if (json.at("inspan_format") != config_format)
      throw Error("{} is from a newer Inspan, which is needed to read it", file.string());
    const Json& view = json.at("pretrained_cfg");
    return {.architecture = json.at("architecture"),
            .classes = json.at("label_names").get<std::vector<std::string>>(),
            .input = {.size = view.at("input_size").at(1),
                      .crop_fraction = view.at("crop_pct"),
                      .mean = view.at("mean"),
                      .stddev = view.at("std")}};
  } catch (const Json::exception&) {
    throw Error("{} is damaged, or was not written by inspan train images", file.string());
  }
}

}  // namespace inspan

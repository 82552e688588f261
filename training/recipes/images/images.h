#pragma once

#include "inspan/loader.h"
#include "recipes/images/image_settings.h"

namespace inspan {

// Each is one rank's whole part.
void train_images(ImageSettings settings);
void predict_images(const ImageSettings& settings);

// `view` with the settings for reading files.
ImageOptions reading(const ImageSettings& settings, ImageOptions view);
LoaderOptions loading(const ImageSettings& settings, const World& world);
// Batches without gradients, which are small enough to fit wherever training does.
SamplerOptions evaluating(const ImageSettings& settings, const World& world);

}  // namespace inspan

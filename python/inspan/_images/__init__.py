"""inspan.ImageLoader: Python's side of the image code in training/images."""

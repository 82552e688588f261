"""Both recipes learn in each precision."""

import pytest


# The default rate of SGD is too high for batches of 8.
@pytest.mark.parametrize(
    "options",
    [
        "--amp off --optimizer sgd --lr 0.003",
        "--amp fp16",
        "--amp bf16 --class-weights red=2 --keep best",
    ],
)
def test_the_image_recipe_learns(box, options):
    # Most CPUs have no 16-bit arithmetic, and convolve a hundred times more slowly in it.
    box.train_images(options if box.gpus else f"{options} --size 8")


@pytest.mark.parametrize("options", ["--amp off", "--tf32", "--amp fp16", "--amp bf16"])
def test_the_squad_recipe_learns(box, options):
    box.train_squad(options)

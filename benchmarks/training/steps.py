"""Steps of the training library on 2 CPU ranks, beside PyTorch's DDP and lone processes."""

from benchmarks.report import Settings
from benchmarks.training.ranks import OURS, PYTORCH, on_ranks, race


def run(settings: Settings) -> None:
    lines = {
        "Inspan": on_ranks(2, f"{OURS} perceptron 4000"),
        "PyTorch DDP": on_ranks(2, f"{PYTORCH} perceptron 1000"),
    }
    race(settings, "A 20-64-1 perceptron", lines, 5)
    lines = {
        "Inspan": on_ranks(2, f"{OURS} cnn 9"),
        "PyTorch DDP": on_ranks(2, f"{PYTORCH} cnn 9"),
        "PyTorch DDP, channels-last": on_ranks(2, f"{PYTORCH} cnn 9 channels-last"),
        "Two independent processes": on_ranks(2, f"{OURS} cnn 9 alone"),
    }
    race(settings, "Five convolutional blocks", lines, 5)
    lines = {
        "Two stages": on_ranks(2, f"{OURS} pipeline 9"),
        "One process": on_ranks(1, f"{OURS} pipeline 9 alone"),
        "One process, in the same micro-batches": on_ranks(1, f"{OURS} pipeline 9"),
    }
    race(settings, "A pipeline of 16 linear layers", lines, 5)

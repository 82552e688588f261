"""Two ranks, over NCCL on a machine that has two GPUs."""

import pytest

from support import SUITES


@pytest.fixture
def two(box):
    """The options for two ranks. They rehearse on one core too."""
    if box.gpus:
        box.needs_gpus(2)
    return "--nproc-per-node 2"


def test_a_search_over_two_ranks(box):
    box.needs_gpus(2)
    assert all("2 ranks" in log for log in box.search("-g 2", trials=2))


def test_the_suites_hold_on_two_ranks_and_on_two_threads(box, two):
    greeting = box.run(f"run {box.cpu} {two} training_tests hello").out
    assert greeting.count("on cuda by NCCL" if box.gpus else "by shared memory") == 2
    box.run(f"run {box.cpu} {two} training_tests {SUITES}")
    if box.gpus:
        box.run(f"run -g 2 --single training_tests {SUITES}")


def test_both_recipes_learn(box, two):
    box.train_images(f"{two} --amp {'fp16' if box.gpus else 'off'}")
    box.train_squad(f"{two} --amp bf16")

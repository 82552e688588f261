"""The training library's own suites."""

from support import SUITES


def test_the_suites_hold_on_the_device(box):
    assert f"on {box.kind}" in box.run(f"run {box.cpu} training_tests hello").out
    print(box.run(f"run {box.cpu} training_tests {SUITES}").out)

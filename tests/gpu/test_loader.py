"""The Python image loader, from the installed wheel."""

from benchmarks.recipes.made_up import write_photos

from machine import JOBS


def test_batches_reach_the_device_whole_and_without_waiting_for_it(box):
    photos = write_photos(box.folder / "photos", 200, (120, 90)) / "train"
    job = box.run(f"run {box.cpu}", JOBS / "loading.py", photos)
    assert f"the batches on {box.kind} are right" in job.out

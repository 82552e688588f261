"""--per-gpu: several trials on each device."""

import collections
import signal

from support import wait_until

TRIAL = """
    #!/bin/sh
    echo "$INSPAN_TRIAL $CUDA_VISIBLE_DEVICES" >> started
    until [ -e "end$INSPAN_TRIAL" ] || [ -e end ]; do sleep 0.02; done
    echo loss=$1
"""


def start_search(box, options):
    box.write("trial.sh", TRIAL)
    return box.start(f"tune --minimize loss {options} ./trial.sh 'int(1,999)'")


def started(box, count):
    """Each trial's device."""
    wait_until(lambda: len(box.lines("started")) >= count, f"{count} trials")
    return dict(map(int, line.split()) for line in box.lines("started"))


def finish(box, search, trial):
    box.write(f"end{trial}", "")
    search.says(f"trial {trial}: loss")


def test_each_device_gets_k_trials_and_a_freed_place_is_filled(box):
    box.use_gpus(2)
    search = start_search(box, "-n 9 --per-gpu 3")
    devices = started(box, 6)
    assert collections.Counter(devices.values()) == {0: 3, 1: 3}
    finish(box, search, 4)
    assert started(box, 7)[6] == devices[4]
    box.write("end", "")
    search.wait()
    assert box.states() == ["free", "free"]


def test_trials_spread_over_free_devices_before_they_are_packed(box, gpus):
    start_search(box, "-n 4 --per-gpu 4")
    assert sorted(started(box, 4).values()) == [0, 1, 2, 3]


def test_a_device_is_drained_for_a_waiter_and_not_handed_on_early(box):
    box.use_gpus(2)
    search = start_search(box, "-n 9 --per-gpu 2")
    devices = started(box, 4)
    first, second = (trial for trial, device in devices.items() if device == 1)
    other = next(trial for trial, device in devices.items() if device == 0)
    waiter = box.start("run --devices 1 sh -c 'echo mine; until [ -e end ]; do sleep 0.02; done'")
    waiter.says("waiting")

    finish(box, search, first)
    finish(box, search, other)
    assert started(box, 5)[4] == 0
    assert (waiter.out, box.states()) == ("", ["leased", "leased"])
    finish(box, search, second)
    waiter.says("mine")
    assert len(started(box, 5)) == 5
    box.write("end", "")
    search.wait()


def test_a_killed_keeper_costs_one_trial_and_a_killed_search_frees_the_device(box):
    box.use_gpus(1)
    search = start_search(box, "-n 2 --per-gpu 2")
    started(box, 2)
    search.keepers()[0].kill()
    search.says("keeper was killed")
    assert (len(search.keepers()), box.states()) == (1, ["leased"])
    search.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    assert box.states() == ["free"]

"""Searches and jobs at the same time."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

# Creating a folder is atomic, so it fails exactly when another job is on the same GPU.
EXCLUSIVE = """
    #!/bin/sh
    gpus=$(echo "$CUDA_VISIBLE_DEVICES" | tr , ' ')
    for gpu in $gpus; do mkdir "on$gpu" || echo "$gpu" >> overlaps; echo "$gpu" >> used; done
    sleep 0.03
    for gpu in $gpus; do rmdir "on$gpu"; done
    echo loss=1
"""


def test_two_searches_and_a_run_never_overlap_on_a_gpu(box):
    box.write("job.sh", EXCLUSIVE)
    searches = [
        box.start("tune -n 60 --minimize loss ./job.sh x=uniform(0,1)"),
        box.start("tune -n 30 -g 2 --single --minimize loss ./job.sh y=uniform(0,1)"),
    ]
    for _ in range(5):
        box.run("run -g 3 --single ./job.sh")
    for search in searches:
        search.wait()
    assert box.lines("overlaps") == []
    assert len(box.lines("used")) == 60 + 30 * 2 + 5 * 3
    assert set(box.lines("used")) == set("0123")


def most_at_once(box, options, expected, total=8):
    """Trials wait until `expected` have started, and count how many run beside them."""
    script = f"""
        touch "running.$$"; echo x >> started
        until [ $(wc -l < started) -ge {expected} ]; do sleep 0.01; done
        sleep 0.05; echo "count=$(ls running.* | wc -l)"; rm "running.$$"
    """
    line = f"tune -n {total} {options} --maximize count --json sh -c"
    return box.json(line, script, "x=uniform(0,1)")["best"]["value"]


@pytest.mark.parametrize(
    ("options", "expected"), [("", 4), ("--parallel 2", 2), ("--devices 1-3", 3)]
)
def test_trials_fill_every_free_device_and_no_more(box, options, expected):
    assert most_at_once(box, options, expected) == expected


def test_a_search_on_cpus_runs_at_most_four_trials_at_once(box):
    expected = min(4, len(box.json("status --cpu --json")["gpus"]))
    assert most_at_once(box, "--cpu", expected) == expected


def test_a_search_takes_up_a_device_that_becomes_free(box):
    holder = box.hold("-g 3")
    script = "echo $$ >> pids; until [ $(wc -l < pids) = 4 ]; do sleep 0.01; done; echo loss=1"
    search = box.start("tune -n 4 --minimize loss sh -c", script, "x=uniform(0,1)")
    box.pids("pids", 1)
    os.kill(holder.pid, 9)
    search.wait()


def test_a_search_inside_a_job_shares_out_that_jobs_devices(box):
    box.write("job.sh", EXCLUSIVE)
    box.run("run -g 2 --devices 2-3 inspan tune -n 10 --minimize loss ./job.sh x=uniform(0,1)")
    assert (box.lines("overlaps"), set(box.lines("used"))) == ([], {"2", "3"})


def test_sixteen_workers_on_a_new_database_share_one_study_and_one_total(box):
    box.use_gpus(16)
    line = "tune -n 80 --seed 1 --parallel 1 --minimize x echo x=int(1,100)"
    for worker in [box.start(line) for _ in range(16)]:
        worker.wait()
    assert box.sql("SELECT COUNT(*) FROM studies") == [(1,)]
    assert box.sql("SELECT number, state FROM trials") == [(n, "COMPLETE") for n in range(80)]
    assert box.sql("SELECT COUNT(DISTINCT param_value) FROM trial_params") == [(80,)]


def test_a_trial_that_was_taken_from_a_worker_with_a_spare_device_is_rerun_once(box, gpus):
    trial = "echo >>starts; mkdir first && while :; do echo a=1; sleep 0.1; done; sleep 1; echo a=2"
    search = box.start("tune -n 1 --minimize a --json sh -c", trial, "int(1,9)")
    wait_until((box.folder / "first").exists)
    # As another worker does that takes this one for dead.
    with closing(sqlite3.connect(box.folder / "inspan-runs/studies.db", timeout=60)) as database:
        database.executescript(
            "BEGIN IMMEDIATE; UPDATE trials SET state = 'WAITING';"
            "DELETE FROM trial_system_attributes WHERE key LIKE 'inspan:%'; COMMIT"
        )
    assert [trial["value"] for trial in json.loads(search.wait().out)["trials"]] == [2]
    assert "was taken from this worker" in search.err
    assert (box.folder / "starts").read_text() == "\n\n"

import contextlib
import json
import resource
import signal
import sqlite3

import pytest

from benchmarks.tuning import kills

from support import BUILD, ROOT, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

# The first three trials end at once, and the others when the file "go" appears.
GATED = """
    #!/bin/sh
    echo "$INSPAN_TRIAL $1 $INSPAN_TRIAL_DIR" >> starts
    [ -e go ] || echo step=99 loss=7
    [ "$INSPAN_TRIAL" -lt 3 ] || until [ -e go ]; do sleep 0.02; done
    echo step=100 loss=1
"""
SEARCH = "tune -n 10 --minimize loss --json ./f.sh x=uniform(0,1)"


def start_gated(box):
    box.write("f.sh", GATED)
    search = box.start(SEARCH)
    wait_until(lambda: len(box.lines("starts")) == 7)
    return search


def count(box, state):
    return box.sql(f"SELECT COUNT(*) FROM trials WHERE state = '{state}'")[0][0]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_interrupted_trials_are_rerun_with_their_parameters_in_their_folders(box, number, status):
    search = start_gated(box)
    wait_until(lambda: len(box.sql("SELECT * FROM trial_intermediate_values")) == 3 * 2 + 4)
    search.signal(number)
    search.wait(status)
    assert count(box, "RUNNING") == (4 if number == signal.SIGKILL else 0)
    wait_until(lambda: not box.survivors())
    interrupted = [line for line in box.lines("starts") if int(line.split()[0]) >= 3]

    box.write("go", "")
    resumed = box.run(SEARCH)
    assert "resuming study" in resumed.err
    assert "3 of 10 trials are done" in resumed.err
    assert [t["state"] for t in json.loads(resumed.out)["trials"]] == ["COMPLETE"] * 10
    assert [box.lines("starts").count(line) for line in interrupted] == [2] * 4
    assert len(box.sql("SELECT * FROM trial_intermediate_values WHERE step = 99")) == 3


def test_killing_a_search_at_random_moments_loses_no_result_and_counts_none_twice(box):
    search = kills.Search(BUILD, box.folder, box.folder)
    assert "are there, once" in kills.simulate(search, kills=40, fills=False)
    assert box.sql("SELECT * FROM inspan_workers", "s.db") == []


@pytest.mark.peer
@pytest.mark.slow
def test_nor_does_filling_its_disk_as_well(box):
    job = box.spawn(kills.on_small_disk(BUILD, box.folder, kills=20), cwd=ROOT)
    assert "are there, once" in job.wait().out


def test_a_second_worker_leaves_a_stopped_ones_trials_alone_and_takes_a_dead_ones(box):
    first = start_gated(box)
    first.signal(signal.SIGSTOP)
    second = box.start(SEARCH, env={"INSPAN_LEASE_DIR": str(box.folder / "other")})
    wait_until(lambda: len(box.lines("starts")) == 10)
    box.write("go", "")
    second.says("[6/10]")
    assert len(box.lines("starts")) == 10
    first.signal(signal.SIGKILL)
    second.wait()
    assert (count(box, "COMPLETE"), len(box.lines("starts"))) == (10, 14)


def test_a_worker_that_was_declared_dead_cannot_write_its_result(box):
    search = start_gated(box)
    box.sql("UPDATE trials SET state = 'FAIL' WHERE number = 3")
    box.write("go", "")
    assert "trial 3" in search.wait().err.split("warning:")[1]
    assert (count(box, "FAIL"), len(box.sql("SELECT * FROM trial_values"))) == (1, 9)


def test_a_killed_keeper_costs_only_its_own_trial(box):
    search = start_gated(box)
    search.keepers()[0].kill()
    search.says("keeper was killed")
    box.write("go", "")
    search.wait()
    assert (count(box, "COMPLETE"), count(box, "FAIL")) == (9, 1)


def test_the_total_can_be_raised_and_new_starts_afresh(box):
    def search(options):
        result = box.json(f"tune {options} --minimize x --json echo x=uniform(0,1)")
        return result["study"], len(result["trials"])

    name, _ = search("-n 3")
    assert search("-n 3") == (name, 3)
    assert search("-n 5") == (name, 5)
    assert search("-n 2 --new") == (f"{name}-2", 2)
    assert search("-n 3") == (f"{name}-2", 3)
    assert search("-n 1 -g 2 --single")[0] not in (name, f"{name}-2")


def test_a_changed_script_needs_resume_or_new(box):
    line = "--minimize loss --json f.py x=uniform(0,1)"
    box.write("f.py", "print('loss=1')")
    box.run(f"tune -n 1 {line}")
    box.write("f.py", "print('loss=2')")
    refused = box.run(f"tune -n 2 {line}", status=2).err
    assert all(part in refused for part in ("f.py has changed", "--resume", "--new"))
    box.run(f"tune -n 2 --resume {line}")
    assert [t["value"] for t in box.json(f"tune -n 3 {line}")["trials"]] == [1, 2, 2]


def test_a_study_with_another_space_or_direction_is_refused_with_the_difference(box):
    box.run("tune -n 1 --study s --minimize x echo x=uniform(0,1)")
    refused = box.run("tune -n 2 --study s --maximize x echo x=uniform(0,2)", status=2).err
    assert '"x" was uniform(0,1), and is now uniform(0,2)' in refused
    assert "was minimize, and is now maximize" in refused
    assert count(box, "COMPLETE") == 1


def test_the_search_outwaits_a_client_that_holds_the_write_lock(box):
    search = start_gated(box)
    with contextlib.closing(sqlite3.connect(box.folder / "inspan-runs/studies.db", 60)) as client:
        client.execute("BEGIN EXCLUSIVE")
        box.write("go", "")
        search.says("results are kept in memory")
        wait_until(lambda: box.states() == ["free"] * 4)
    search.wait()
    assert count(box, "COMPLETE") == 10


def test_results_are_kept_until_the_database_can_be_written_again(box):
    search = start_gated(box)
    limits = resource.prlimit(search.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(search.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    box.write("go", "")
    search.says("results are kept in memory")
    wait_until(lambda: box.states() == ["free"] * 4)
    resource.prlimit(search.pid, resource.RLIMIT_FSIZE, limits)
    search.wait()
    assert (count(box, "COMPLETE"), len(box.lines("starts"))) == (10, 10)


def test_trials_wait_for_space_for_their_folders_and_are_not_used_up(box):
    line = "--study s --minimize x echo x=uniform\\(0,1\\)"
    box.run(f"tune -n 1 {line}")
    script = f"""
        mount -t tmpfs -o nr_inodes=8 none inspan-runs/s
        inspan tune -n 20 {line} &
        until [ -e go ]; do sleep 0.02; done
        mount -o remount,nr_inodes=1000 inspan-runs/s
        wait $!
    """
    search = box.spawn(["unshare", "--map-root-user", "--mount", "sh", "-c", script])
    search.says("is full; new trials wait")
    wait_until(lambda: box.states() == ["free"] * 4)
    box.write("go", "")
    search.wait()
    assert (count(box, "COMPLETE"), count(box, "FAIL")) == (20, 0)


def test_the_database_has_no_write_ahead_log_which_nfs_cannot_share(box):
    box.run("tune -n 2 --minimize x echo x=uniform(0,1)")
    assert box.sql("PRAGMA journal_mode") == [("delete",)]
    assert [file.name for file in (box.folder / "inspan-runs").glob("*.db*")] == ["studies.db"]


def test_a_file_that_is_not_a_study_database_is_refused_and_left_alone(box):
    line = "--minimize x echo x=uniform(0,1)"
    notes = box.write("notes.txt", "my notes " * 100)
    assert "not a database" in box.run(f"tune -n 1 --storage notes.txt {line}", status=1).err
    assert notes.read_text() == "my notes " * 100
    box.sql("CREATE TABLE mine (x)", "other.db")
    assert "not Optuna's" in box.run(f"tune -n 1 --storage other.db {line}", status=1).err
    assert box.sql("SELECT name FROM sqlite_master", "other.db") == [("mine",)]

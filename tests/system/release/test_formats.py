"""What releases have stored. These fixtures are never written again."""

import ast
import contextlib
import fcntl
import json
import os
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.usefixtures("gpus")

FIXTURES = ROOT / "tests/fixtures"


def unpack(box, fixture):
    shutil.copytree(FIXTURES / fixture, box.folder, dirs_exist_ok=True)
    (box.folder / "runs").rename(box.folder / "inspan-runs")
    with contextlib.closing(sqlite3.connect(box.folder / "inspan-runs/studies.db")) as database:
        database.executescript((box.folder / "studies.sql").read_text())


@pytest.fixture
def stored(box):
    """Two studies, of a command and of an objective, that were killed in their last trial."""
    unpack(box, "study-v1")
    return json.loads((box.folder / "exports.json").read_text())


def test_a_study_of_version_1_reads_whole(box, stored):
    for name, then in stored.items():
        now = box.json(f"study export {name} --json")
        assert (now["metric"], now["reproduce"]) == (then["metric"], then["reproduce"])
        for trial, was in zip(now["trials"], then["trials"], strict=True):
            assert trial["folder"] == str(box.folder / was.pop("folder"))
            assert was.items() <= trial.items()


@pytest.mark.parametrize("name", ["command", "objective"])
def test_its_own_command_resumes_it(box, stored, name):
    then = stored[name]["trials"]
    assert [trial["state"] for trial in then] == ["COMPLETE", "FAIL", "COMPLETE", "RUNNING"]
    # A worker of another machine would be waited for, for a minute.
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    box.sql(f"UPDATE inspan_workers SET boot_id = '{boot}'")
    now = json.loads(box.spawn(["sh", "search.sh", name]).wait().out)["trials"]
    assert [trial["state"] for trial in now[3:]] == ["COMPLETE"] * 2
    assert [trial["params"] for trial in now[:4]] == [trial["params"] for trial in then]
    assert [trial["value"] for trial in now[:3]] == [trial["value"] for trial in then[:3]]


def test_a_scripts_study_of_version_1_resumes_with_its_objects(box):
    unpack(box, "script-study-v1")
    job = box.run("tune --study kept search.py")
    trials = ast.literal_eval(job.out.splitlines()[-1])
    assert trials[:3] == [((3, 4), {3, 4}, 7), ((1, 2), {1, 2}, 12), ((3, 4), {3, 4}, 46)]
    assert (len(trials), "2 of 4 trials are done" in job.err) == (4, True)


def test_a_paused_study_of_version_1_goes_on_from_its_checkpoints(box):
    unpack(box, "paused-study-v1")
    then = box.json("study export --json")["trials"]
    assert [trial["paused"] for trial in then] == [False, True, True, True]
    assert then[1]["curve"][-1] == [5, 51 * 2520 // 5]
    now = json.loads(box.spawn(["sh", "search.sh", "6"]).wait().out)
    assert [trial["params"] for trial in now["trials"][:4]] == [trial["params"] for trial in then]
    assert now["budget"]["spent"] == pytest.approx(6, abs=1)
    for trial in box.json("study export --json")["trials"]:
        assert all(loss == trial["params"]["x"] * 2520 // step for step, loss in trial["curve"])


def test_a_job_record_with_a_search_and_a_commit_is_listed(box):
    folder = box.folder / "state/inspan/jobs/1"
    folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "script-study-v1/job.json", folder)
    (job,) = box.json("ps --all --json")["jobs"]
    assert (job["study"], job["git_commit"][:7]) == ("kept", "7ab2ea6")


def test_a_failed_line_of_a_batch_of_version_1_is_listed_and_rerun(box):
    shutil.copytree(FIXTURES / "batch-v1", box.folder / "state/inspan")
    (job,) = box.jobs("night")
    assert (job["state"], job["batch"]) == ("failed", "/night.txt")
    box.run("wait", box.run("rerun night").out.strip(), status=1)
    assert "seed 7 on 2" in box.run("logs night").out


def test_usage_and_a_share_of_version_1_count(box):
    shutil.copytree(FIXTURES / "shares-v1", box.leases)
    line = json.loads((box.leases / "usage.jsonl").read_text()) | {"end": time.time()}
    day = box.leases / f"usage-{os.geteuid()}" / time.strftime("%Y-%m-%d", time.gmtime())
    day.parent.mkdir()
    day.write_text(json.dumps(line) + "\n")
    with contextlib.ExitStack() as held:
        for file in box.leases.glob("[lw]*"):
            fcntl.flock(held.enter_context(file.open()), fcntl.LOCK_EX)
        status = box.json("status --json")
        assert [share["memory"] for share in status["gpus"][0]["shares"]] == [30 * 1024]
        assert [entry["memory"] for entry in status["queue"]] == [20 * 1024]
    assert box.json("usage --json")["users"][0]["gpu_hours"] == pytest.approx(line["held"] / 3600)


def test_a_study_of_a_later_version_is_not_written_to(box, stored):
    later = "json_set(value_json, '$.version', 2)"
    box.sql(f"UPDATE study_system_attributes SET value_json = {later} WHERE key = 'inspan:study'")
    before = (box.folder / "inspan-runs/studies.db").read_bytes()
    assert "later release" in box.spawn(["sh", "search.sh", "command"]).wait(None).err
    assert (box.folder / "inspan-runs/studies.db").read_bytes() == before


def test_a_lease_and_a_ticket_of_version_1_count(box):
    shutil.copytree(FIXTURES / "leases-v1", box.leases)
    with contextlib.ExitStack() as held:
        for file in box.leases.iterdir():
            fcntl.flock(held.enter_context(file.open()), fcntl.LOCK_EX)
        status = box.json("status --json")
        assert status["gpus"][0]["lease"]["command"] == "sleep 600"
        assert [entry["command"] for entry in status["queue"]] == ["sleep 1"]
        assert box.run("run printenv CUDA_VISIBLE_DEVICES").out != "0\n"

"""A search outlives what people and sync tools do to its database file."""

import json
import shutil

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

SEARCH = "tune --sampler grid --minimize loss --json sh f.sh int(1,12)"


def replace_by_a_copy(box, file):
    shutil.copy(file, box.folder / "copy").replace(file)


def replace_by_an_older_copy(box, file):
    (box.folder / "older.db").replace(file)


def overwrite_with_an_older_copy(box, file):
    file.write_bytes((box.folder / "older.db").read_bytes())


def replace_by_another_study(box, file):
    box.run("tune -n 2 --storage other.db --minimize a echo a=int(1,9)")
    (box.folder / "other.db").replace(file)


@pytest.mark.parametrize(
    ("harm", "cause", "stays"),
    [
        (replace_by_a_copy, "replaced by another file", True),
        (replace_by_an_older_copy, "replaced by another file", True),
        (overwrite_with_an_older_copy, "overwritten", True),
        (lambda box, file: file.unlink(), "moved or deleted", True),
        (lambda box, file: file.rename(box.folder / "moved.db"), "moved or deleted", True),
        (lambda box, file: file.write_bytes(b""), "overwritten", True),
        (lambda box, file: file.write_text("notes " * 2000), "overwritten", False),
        (replace_by_another_study, "replaced by another file", False),
    ],
)
def test_no_trial_is_killed_and_no_result_lost(box, harm, cause, stays):
    script = """
        echo $1 >> started; echo loss=99
        until [ -e go$((INSPAN_TRIAL / 3)) ] || [ $INSPAN_TRIAL -ge 6 ]; do sleep 0.02; done
        echo loss=$1
    """
    box.write("f.sh", script)
    file = box.folder / "inspan-runs/studies.db"
    search = box.start(SEARCH.replace("tune", "tune --parallel 3"))
    box.pids("started", 3)
    box.sql(f"VACUUM INTO '{box.folder}/older.db'")
    box.write("go0", "")
    box.pids("started", 6)
    wait_until(lambda: box.sql("SELECT COUNT(*) FROM trial_intermediate_values") == [(9,)])
    harm(box, file)
    left = file.read_bytes() if file.exists() else None
    box.write("go1", "")

    result = json.loads(search.wait().out)
    assert cause in search.err
    assert "readonly" not in search.err
    assert len(box.lines("started")) == 12
    assert (result["storage"].endswith("/studies.db")) == stays
    assert stays or file.read_bytes() == left
    stored = box.json("study export --format json --storage", result["storage"])["trials"]
    assert sorted(trial["value"] for trial in stored) == list(range(1, 13))
    assert cause == "overwritten" or all(len(trial["curve"]) == 2 for trial in stored)
    assert not list(file.parent.glob("*former*"))

"""Each trial knows the code that it ran, and --snapshot keeps that code still."""

import json
import shlex

import pytest

pytestmark = pytest.mark.usefixtures("gpus")

WAIT = """
import os, pathlib, sys, time
trial = os.environ.get("INSPAN_TRIAL")
if trial == "2":
    pathlib.Path("{folder}/waiting").write_text("1")
    while not os.path.exists("{folder}/go"):
        time.sleep(0.01)
"""


@pytest.fixture
def project(box):
    """train.py prints x plus model.OFFSET, and its trial 2 waits for the file "go"."""
    box.write("data.txt", "")
    box.write("model.py", "open(__file__[:-8] + 'data.txt').close()\nOFFSET = 100\n")
    wait = WAIT.format(folder=box.folder)
    box.write("train.py", f"import model{wait}print('loss:', model.OFFSET + int(sys.argv[2]))\n")
    return "--sampler grid --parallel 1 --minimize loss --json python -B train.py --x int(1,6)"


@pytest.fixture
def repository(box):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return box.spawn(["git", *identity, *words]).wait().out.strip()

    box.write(".gitignore", ".output\nleases\nstate\ngpus.json\ndata/\n")
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message", "Start")
    return git("rev-parse", "HEAD")


def search_with_an_edit(box, line, file, old, new):
    search = box.start(f"tune {line}")
    box.pids("waiting", 1)
    box.write(file, (box.folder / file).read_text().replace(old, new))
    box.write("go", "")
    return search.wait()


def reproduced(box, result):
    return float(box.spawn(shlex.split(result["reproduce"])).wait().out.split()[-1])


@pytest.mark.parametrize(
    ("file", "old", "new"), [("model.py", "100", "200"), ("train.py", "+ int", "* 2 + int")]
)
def test_an_edit_is_noticed_and_the_best_trial_is_reproduced_on_its_own_code(
    box, project, file, old, new
):
    search = search_with_an_edit(box, project, file, old, new)
    assert f"{file} has changed" in search.err
    result = json.loads(search.out)
    versions = [trial["code_version"] for trial in result["trials"]]
    assert versions == [versions[0]] * 3 + [versions[-1]] * 3
    assert set(result["code_versions"]) == set(versions) != {versions[0]}
    assert f"2 versions of {file}" in result["warnings"][0]
    assert reproduced(box, result) == result["best"]["value"] < 200
    assert f"2 versions of {file}" in box.run("study best").out


def test_saving_a_script_unchanged_is_no_new_version(box, project):
    search = search_with_an_edit(box, project, "model.py", "", "")
    assert "warning" not in search.err
    assert len(json.loads(search.out)["code_versions"]) == 1


def test_an_edit_after_the_search_does_not_change_what_is_reproduced(box, project):
    box.write("go", "")
    box.run(f"tune {project}")
    box.write("model.py", "OFFSET = 0\n")
    best = box.json("study best --json")
    assert "model.py has changed since" in best["warnings"][0]
    assert reproduced(box, best) == 101


def test_a_search_in_a_snapshot_ignores_edits(box, project, repository):
    search = search_with_an_edit(box, f"--snapshot {project}", "model.py", "100", "0")
    result = json.loads(search.out)
    assert sorted(trial["value"] for trial in result["trials"]) == list(range(101, 107))
    assert result["warnings"] == []
    assert result["git_commit"] == repository
    assert reproduced(box, result) == 101
    assert box.json("study best --json")["value"] == 101


def test_a_waiting_job_runs_the_code_as_it_was_submitted(box, repository):
    (box.folder / "data").mkdir()
    box.write("data/set", "ignored ")
    box.write("job.sh", "cat data/set; echo untracked")
    holder = box.hold("-g 4")
    job = box.start("run --snapshot sh job.sh")
    job.says("waiting")
    box.write("job.sh", "echo edited")
    holder.signal(15)
    assert job.wait().out == "ignored untracked\n"
    [copy] = box.folder.glob("inspan-runs/snapshots/*")
    assert (copy / "data").is_symlink()
    assert {job["git_commit"] for job in box.json("ps --all --json")["jobs"]} == {repository}


def test_a_snapshot_names_what_makes_it_too_large(box, repository):
    with (box.folder / "weights.bin").open("w") as file:
        file.truncate(2**30)
    error = box.run("run --snapshot touch ran", status=2).err
    assert "weights.bin" in error
    assert "200M" in error
    assert not list(box.folder.glob("**/ran"))


def test_a_script_that_leaves_the_snapshot_is_named(box, repository):
    box.write("job.sh", f"cd {box.folder}; true")
    assert "leads out of the snapshot" in box.run("run --snapshot sh job.sh").err


def test_a_snapshot_needs_a_repository(box):
    assert "git repository" in box.run("run --snapshot true", status=2).err


def test_a_kept_version_is_no_repository_inside_the_users(box):
    box.write("t.py", "print('loss=1')")
    box.spawn(["git", "init"]).wait()
    box.run("tune -n 1 --minimize loss t.py 'int(1,2)'")
    assert list(box.folder.glob("inspan-runs/*/code/*/t.py"))
    assert not list(box.folder.glob("inspan-runs/*/code/*/.git"))

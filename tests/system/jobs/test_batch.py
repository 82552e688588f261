"""`inspan batch`."""

import json
import subprocess

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

SHOW = "import json, sys; print(json.dumps(sys.argv[1:]))"
LINES = r"""#!/bin/bash
# Tonight's ablations; don't edit

show.py --lr 1e-3   --note "it's #1" ''  # the baseline
  python show.py a\ b 'c  d' "e\"f" --tag=#2 &
python show.py --lr 0.1 \
    --epochs 3
RATE=5 python show.py $HOME/x "$INSPAN_DEVICE_COUNT" {a,b}.txt sho*.py
cd . && show.py 'in a shell' 2>&1 | cat
nohup python show.py ünï > out.log 2>&1 && cat out.log &
"""


def outputs(box, name):
    return [box.run(f"logs {job['id']}").out.splitlines()[-1] for job in box.jobs(name)]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_line_means_what_it_does_in_a_shell(box, start, end):
    box.write("show.py", SHOW)
    (box.folder / "night.sh").write_bytes((start + LINES.replace("\n", end)).encode())
    assert box.run("batch night.sh", env={"HOME": "/home"}).out == "night\n"
    box.run("wait night")
    assert list(map(json.loads, outputs(box, "night"))) == [
        ["--lr", "1e-3", "--note", "it's #1", ""],
        ["a b", "c  d", 'e"f', "--tag=#2"],
        ["--lr", "0.1", "--epochs", "3"],
        ["/home/x", "1", "a.txt", "b.txt", "show.py"],
        ["in a shell"],
        ["ünï"],
    ]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("echo don't", "its ' is not closed"),
        ("cd experiments", "would not reach the other lines"),
        ("export SEED=1", "would not reach the other lines"),
        ("conda activate ml", "would not reach the other lines"),
        ("wait", "two batches"),
        ("for lr in 1 2; do", "cannot read"),
        ("CUDA_VISIBLE_DEVICES=3 echo", "would leave the GPUs"),
        ("sleep 9 & echo", "a line of its own"),
        ("echo a \\ ", "space after the backslash"),
        ("echo \u201cx\u201d", "curly quote"),
        ("cat <<END", "here-document"),
        ("pyhton train.py", "not found on PATH"),
        ("inspan run -g 5 true", "this machine has 4"),
        ("inspan run --gups 2 true", "did you mean --gpus"),
    ],
)
def test_a_line_that_cannot_be_a_job_is_named_and_nothing_is_queued(box, line, fault):
    box.write("jobs.txt", f"echo fine > ran\n\n{line}\necho fine\n")
    error = box.run("batch jobs.txt", status=2).err
    assert ("jobs.txt:3: " in error, fault in error, box.jobs()) == (True, True, []), error


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"# nothing\n", "no command"),
        ("echo a\n".encode("utf-16"), "save it as UTF-8"),
        (b"true\n" * 10_001, "at most 10000"),
    ],
    ids=["empty", "UTF-16", "long"],
)
def test_a_file_that_is_no_batch_is_refused(box, content, fault):
    (box.folder / "jobs.txt").write_bytes(content)
    assert fault in box.run("batch jobs.txt", status=2).err


def test_the_same_command_queues_only_what_has_not_succeeded_and_is_not_under_way(box):
    lines = ["echo a >> ran", "echo a >> ran", "echo b >> ran; [ -e fixed ]", "exit 9"]
    slow = "until [ -e go ]; do sleep 0.01; done"
    box.write("jobs.txt", "\n".join([*lines, slow]))
    racing = [box.start("batch jobs.txt --name ablate") for _ in range(2)]
    assert sorted("queued 5 jobs" in each.wait().err for each in racing) == [False, True]
    box.run("wait 1 2 3 4", status=1)
    (row,) = box.run("ps").out.splitlines()[1:]
    assert row.split()[:4] == ["1-5", "ablate", "batch", "running"]
    assert row.endswith("5 jobs: 1 running, 2 failed, 2 done")

    box.write("fixed", "")
    box.write("jobs.txt", "\n".join(["echo new >> ran", *lines[:3], slow]))
    again = box.run("batch jobs.txt --name ablate")
    assert "queued 2 jobs as ablate; 2 succeeded before; 1 already under way" in again.err
    box.write("go", "")
    box.run("wait ablate")
    assert sorted(box.lines("ran")) == ["a", "a", "b", "b", "new"]
    assert box.json("ps --all --json")["batches"][0]["counts"] == {"done": 5}
    assert "queued 0 jobs" in box.run("batch jobs.txt --name ablate").err


def test_options_are_for_every_line_unless_it_has_its_own(box):
    show = "printenv INSPAN_DEVICE_COUNT"
    lines = [show, f"inspan run -g 3 {show}", f"inspan run -g 4 --single {show} | cat"]
    box.write("jobs.txt", "\n".join(lines))
    box.run("batch -g 2 --single jobs.txt")
    box.run("wait jobs")
    assert outputs(box, "jobs") == ["2", "3", "4"]
    again = box.run("rerun 2").out.strip()
    box.run("wait", again)
    assert outputs(box, again) == ["3"]


def test_a_launcher_in_a_shell_line_starts_once_on_enough_gpus(box):
    box.write("torchrun", '#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES ${RANK:-once}"\n')
    box.write("jobs.txt", "A=1 ./torchrun --nproc-per-node 2 x.py >> seen")
    box.run("batch jobs.txt")
    box.run("wait jobs")
    assert box.lines("seen") == ["0,1 once"]


def test_a_batch_from_a_pipe_follows_another_job_in_its_order(box):
    box.submit("--name data", "until [ -e go ]; do sleep 0.01; done")
    job = box.start("batch - --name piped --after data -g 4 --single", stdin=subprocess.PIPE)
    job.process.communicate("".join(f"echo {n} >> order\n" for n in range(12)).encode())
    job.wait()
    assert box.queue() == []
    box.write("go", "")
    box.run("wait piped")
    assert box.lines("order") == [str(n) for n in range(12)]
    assert "needs --name" in box.run("batch -", status=2).err


def test_all_lines_run_from_one_snapshot(box):
    holder = box.submit("-g 4", "sleep 600")
    box.write(".gitignore", "*\n!show.py\n")
    box.write("show.py", "print('then')")
    box.write("jobs.txt", f"show.py 1\npython {box.folder}/show.py 2\n")
    box.spawn(["git", "init", "--quiet"]).wait()
    box.run("batch jobs.txt --snapshot")
    box.write("show.py", "print('now')")
    box.run(f"stop {holder}")
    box.run("wait jobs")
    assert outputs(box, "jobs") == ["then"] * 2
    assert len(list(box.folder.glob("inspan-runs/snapshots/*"))) == 1
    wait_until(lambda: not box.survivors())

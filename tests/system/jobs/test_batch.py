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
        ('bash -c "CUDA_VISIBLE_DEVICES=$N echo"', "would leave the GPUs"),
        ("pyhton train.py > log", "not found on PATH"),
        ("N=2; torchrun --nproc_per_node=$N x.py", "in a variable"),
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


def test_a_shell_line_waits_and_leases_for_the_commands_of_inspan_in_it(box):
    box.submit("--name data", "until [ -e go ]; do sleep 0.01; done")
    show = "printenv INSPAN_DEVICE_COUNT"
    lines = [
        f"inspan run --after data true && inspan run -g 3 --single {show} > seen",
        "inspan tune --after data -g 2 -n 1 --minimize a echo 'a=int(1,2)'",
    ]
    box.write("jobs.txt", "\n".join(lines))
    box.run("batch jobs.txt")
    assert (box.states().count("leased"), box.queue()) == (1, [])
    box.write("go", "")
    box.run("wait jobs")
    assert box.lines("seen") == ["3"]


def test_a_failure_before_tee_counts_and_a_script_needs_no_python_before_it(box):
    (box.folder / "scripts").mkdir()
    (box.folder / "scripts/fail.py").write_text("raise SystemExit(3)")
    box.write("jobs.txt", "scripts/fail.py 2>&1 | tee log\nyes | head -n 1\n")
    box.run("batch jobs.txt")
    box.run("wait jobs", status=1)
    assert [job["exit_status"] for job in box.jobs()] == [3, 0]


def test_a_line_can_activate_an_environment(box):
    box.write("conda", "#!/bin/sh\necho 'conda() { export ACTIVE=$2; }'\n")
    box.write("jobs.txt", "conda activate ml && printenv ACTIVE > seen")
    box.run("batch jobs.txt", env={"CONDA_EXE": str(box.folder / "conda")})
    box.run("wait jobs")
    assert box.lines("seen") == ["ml"]


def test_a_line_is_another_job_for_each_value_of_a_variable_that_it_names(box):
    box.write("jobs.txt", "echo ${SEED} >> seen")
    for seed in "121":
        box.run("batch jobs.txt", env={"SEED": seed})
    box.run("wait jobs")
    assert sorted(box.lines("seen")) == ["1", "2"]


def test_a_secret_in_a_line_is_not_shown_and_a_line_that_has_gone_is_named(box):
    box.hold("-g 4")
    box.write("jobs.txt", "HF_TOKEN='hf_abc' SORT_KEY=loss true")
    box.run("batch jobs.txt")
    assert box.queue()[0]["command"] == "HF_TOKEN='***' SORT_KEY=loss true"
    box.write("jobs.txt", "true")
    assert "inspan stop 2" in box.run("batch jobs.txt").err


def test_two_projects_files_of_one_name_do_not_spoil_each_other(box):
    (box.folder / "other").mkdir()
    box.write("jobs.txt", "until [ -e go ]; do sleep 0.01; done; false")
    box.write("other/jobs.txt", "true")
    box.run("batch jobs.txt")
    assert "give this batch a --name" in box.run("batch other/jobs.txt", status=2).err
    box.write("go", "")
    box.run("wait jobs", status=1)
    box.run("batch other/jobs.txt")
    box.run("wait jobs")


def test_a_rerun_of_a_batch_takes_what_failed_and_never_runs_a_line_twice_at_once(box):
    box.write("jobs.txt", "echo a >> ran\n[ -e slow ] && sleep 600\n")
    box.run("batch jobs.txt")
    box.run("wait jobs", status=1)
    box.write("slow", "")
    assert box.run("rerun jobs").out == "3\n"
    assert "already, as job 3" in box.run("rerun 2", status=1).err
    assert "queued 0 jobs" in box.run("batch jobs.txt").err

"""A job that stops making progress says where each rank is."""

import os
import signal

import psutil
import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

DDP = """
    import sys, time, torch, torch.distributed as dist
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    batches = iter(torch.utils.data.DataLoader(torch.ones(9, 1), num_workers=1))

    def load():
        if dist.get_rank() == 1:
            {hang}
        return next(batches)

    {collective}
"""
WAITS_FOR_GO = """
    import os, time
    print("started")
    while not os.path.exists("go"):
        time.sleep(0.2)
"""


@pytest.mark.peer
@pytest.mark.parametrize(
    ("hang", "collective"),
    [
        ("time.sleep(600)", "dist.all_reduce(load())"),
        ("while True: pass", "model(load()).sum().backward()"),
    ],
)
def test_the_rank_that_is_not_in_a_collective_is_named_with_its_stack(box, hang, collective):
    box.write("train.py", DDP.format(hang=hang, collective=collective))
    job = box.run("run -g 2 --stall-timeout 5s train.py", status=124)
    assert "rank 1 is not in a collective" in job.err
    assert "train.py:8 in load" in job.err
    assert "rank 0, waiting in a collective" in job.err
    assert not box.survivors()


@pytest.mark.peer
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_ranks_that_a_script_started_itself_are_reported_too(box, method):
    box.write(
        "train.py",
        """
        import sys, time, torch, torch.distributed as dist

        def work(rank):
            dist.init_process_group("gloo", f"file://{__file__}.store", rank=rank, world_size=2)
            time.sleep(600) if rank else dist.barrier()

        if __name__ == "__main__":
            torch.multiprocessing.start_processes(work, nprocs=2, start_method=sys.argv[1])
        """,
    )
    job = box.run("run -g 2 --single --stall-timeout 5s train.py", method, status=124)
    assert " is not in a collective" in job.err
    assert job.err.count("train.py:5 in work") == 2


@pytest.mark.peer
def test_a_loader_worker_that_hangs_is_shown(box):
    box.write(
        "train.py",
        """
        import time, torch

        class Data(torch.utils.data.IterableDataset):
            def __iter__(self):
                yield time.sleep(600)

        list(torch.utils.data.DataLoader(Data(), num_workers=2))
        """,
    )
    job = box.run("run --stall-timeout 5s train.py", status=124)
    assert job.err.count("a loader worker of rank 0") == job.err.count("train.py:5 in") == 1


@pytest.mark.parametrize("library", ["CDLL", "PyDLL"], ids=["GIL released", "GIL held"])
def test_a_hang_in_c_is_located_without_interrupting_its_system_call(box, library):
    box.write("train.py", f"import ctypes\nctypes.{library}(None).sleep(600)\nprint('woken')")
    job = box.run("run --stall-timeout 2s train.py", status=124)
    assert (job.out, "train.py:2 in <module>" in job.err) == ("", True)


def test_by_default_a_stall_only_warns_and_the_job_can_still_succeed(box):
    box.write("train.py", WAITS_FOR_GO)
    job = box.start("run --stall-warning 1s train.py")
    job.says("train.py:4 in <module>")
    box.write("go", "")
    assert job.wait().err.count("no progress") == 1


def test_a_stopped_rank_is_named(box):
    job = box.start("run -g 2 --stall-warning 2s sh -c 'echo $$ > pid$RANK; exec sleep 600'")
    psutil.Process(box.pids("pid1", 1)[0]).suspend()
    job.says("rank 1: stopped by a signal")


@pytest.mark.parametrize(
    "work",
    [
        "sum(range(10**6))",
        "time.sleep(0.1); open('events', 'a').write('step')",
        "time.sleep(0.1); print('.', end='')",
        "subprocess.run(['sleep', '0.3'])",
    ],
)
def test_quiet_or_slow_work_is_no_stall(box, work):
    loop = f"end = time.time() + 4\nwhile time.time() < end: {work}"
    box.write("train.py", f"import subprocess, time\n{loop}")
    box.run("run --stall-timeout 2s train.py")


@pytest.mark.parametrize(
    "child",
    [
        "[sys.executable, '-c', 'import time\\nfor _ in range(16): time.sleep(0.25); "
        'open("f", "a").write("x")\']',
        "['sh', '-c', 'for n in $(seq 16); do sleep 0.25; done']",
        "['bash', '-c', 'for n in {1..16}; do read -t 0.25 <>pipe; echo >>f; done']",
    ],
    ids=["Python", "commands", "only writes"],
)
def test_quiet_work_in_a_child_that_the_script_waits_for_is_no_stall(box, child):
    os.mkfifo(box.folder / "pipe")
    box.write("train.py", f"import subprocess, sys\nsum(range(10**7))\nsubprocess.run({child})")
    box.run("run --stall-timeout 2s train.py")


def test_a_monitor_that_keeps_waking_does_not_hide_a_deadlock(box):
    box.write(
        "train.py",
        """
        import multiprocessing, threading, time
        def monitor():
            while True: time.sleep(0.1)
        multiprocessing.get_context("fork").Process(target=monitor).start()
        sum(range(10**7))
        threading.Event().wait()
        """,
    )
    assert "train.py:6" in box.run("run --stall-timeout 2s train.py", status=124).err


def test_the_time_under_ctrl_z_is_no_stall(box):
    box.write("train.py", WAITS_FOR_GO + "        print('.')")
    job = box.start("run --stall-timeout 2s train.py")
    job.says("started")
    job.signal(signal.SIGTSTP)
    wait_until(lambda: psutil.Process(job.pid).status() == psutil.STATUS_STOPPED)
    box.run("run --time-limit 3s sleep 600", status=124)
    box.write("go", "")
    job.signal(signal.SIGCONT)
    job.wait()


def test_the_users_sitecustomize_path_and_signal_handlers_keep_working(box):
    (box.folder / "own").mkdir()
    box.write("own/sitecustomize.py", "MARK = 'mine'")
    box.write(
        "train.py",
        """
        import os, signal, sitecustomize, sys, time
        for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGURG):
            signal.signal(number, lambda number, _: print("got", number))
        print(sitecustomize.MARK, [entry for entry in sys.path if "inspan/jobs" in entry])
        open("pid", "w").write(f"{os.getpid()}\\n")
        time.sleep(600)
        """,
    )
    job = box.start("run --stall-warning 2s train.py", env={"PYTHONPATH": "own"})
    job.says("no progress")
    psutil.Process(box.pids("pid", 1)[0]).send_signal(signal.SIGUSR1)
    job.says(f"got {signal.SIGUSR1}\n")
    assert job.out == f"mine []\ngot {signal.SIGUSR1}\n"


def test_a_stalled_trial_fails_alone_with_its_stack(box):
    box.write("train.py", "import sys, time\ntime.sleep(int(sys.argv[1]))\nprint('loss=1')")
    line = "tune --sampler grid --stall-timeout 2s --minimize loss --json train.py choice(0,600)"
    failures = [trial["failure"] or "" for trial in box.json(line)["trials"]]
    assert sorted("train.py:2" in failure for failure in failures) == [False, True]


@pytest.mark.peer
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_quiet_loop_of_backward_passes_is_no_stall(box, ranks):
    box.write(
        "train.py",
        """
        import time, torch
        weights = torch.ones(400, 400, requires_grad=True)
        loss = (weights @ weights @ weights).sum()
        end = time.time() + 8
        while time.time() < end:
            loss.backward(retain_graph=True)
        """,
    )
    assert "no progress" not in box.run(f"run -g {ranks} --stall-warning 4s train.py").err


def test_the_hook_adds_no_warning_to_a_fork(box):
    assert box.run("run python -c 'import os; os.fork()'").err == ""

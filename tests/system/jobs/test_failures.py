"""The summary of a failure, limits and restarts."""

import signal
import socket
import sys

import pytest

from support import is_running, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

MEET = """
import os, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank = dist.get_rank()
"""
# Each rank has two loader workers, and says when all of them run.
TRAIN = f"""{MEET}
import multiprocessing
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
batches = iter(torch.utils.data.DataLoader(torch.ones(10**6, 1), num_workers=2))
next(batches)
for process in [multiprocessing.current_process(), *multiprocessing.active_children()]:
    os.system(f"echo {{process.pid}} >> pids")
"""
IN_NAMESPACE = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


def summary(job):
    return [line.strip() for line in job.err[job.err.rindex("error: ") :].splitlines()]


@pytest.mark.peer
def test_the_summary_blames_the_rank_that_raised_and_calls_the_others_victims(box):
    # The culprit ends last, as it does when it has much to clean up.
    ending = """
if rank == 1:
    import atexit
    atexit.register(time.sleep, 1)
    atexit.register(dist.destroy_process_group)
    torch.nn.Linear(2, 2)(torch.ones(3))
dist.all_reduce(torch.ones(1))
"""
    box.write("train.py", MEET + ending)
    lines = summary(box.run("run -g 2 train.py", status=1))
    assert lines[0].startswith("error: rank 1 failed: RuntimeError: mat1 and mat2 shapes")
    assert lines[0].endswith("(train.py:9)")
    assert lines[1:] == [
        "rank 0 is a victim: it only lost its peer",
        "log: inspan logs 1 --rank 1",
    ]
    log = box.run("logs 1 --rank 1").out
    assert ("Traceback" in log, "by peer" in log) == (True, False)


@pytest.mark.peer
@pytest.mark.parametrize(("event", "status"), [("kill -9", -9), ("SIGTERM", 143), ("Ctrl-C", 130)])
def test_ranks_and_loader_workers_end_with_their_launcher(box, event, status):
    training = """
import signal
if sys.argv[1] == "Ctrl-C":
    signal.signal(signal.SIGINT, lambda *_: print("not now"))
print("training")
while True:
    model(torch.ones(1)).sum().backward()
"""
    box.write("train.py", TRAIN + training)
    job = box.start("run -g 2 --grace 1h train.py", event)
    pids = box.pids("pids", 6)
    job.says("training\ntraining")
    job.signal({"kill -9": signal.SIGKILL, "SIGTERM": signal.SIGTERM}.get(event, signal.SIGINT))
    if event == "Ctrl-C":
        job.says("not now")
        wait_until(lambda: job.signal(signal.SIGINT) or job.process.poll() is not None)
    job.wait(status)
    box.run("run -g 4 --single true")
    assert not any(map(is_running, pids))


@pytest.mark.peer
def test_a_ranks_own_status_is_kept_and_the_child_that_it_left_is_ended(box):
    ending = """
import subprocess
dist.barrier()
if rank == 1:
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    os._exit(7)
time.sleep(600)
"""
    box.write("train.py", TRAIN + ending)
    lines = summary(box.run("run -g 2 train.py", status=7))
    assert lines[0].startswith("error: rank 1 exited with status 7")
    assert lines[1] == "rank 0 was stopped because of it"
    assert not box.survivors()


@pytest.mark.peer
def test_cuda_out_of_memory_gets_its_remedy(box):
    box.write("train.py", "import torch\nraise torch.OutOfMemoryError('CUDA out of memory. Tried')")
    lines = summary(box.run("run train.py", status=1))
    assert "torch.OutOfMemoryError: CUDA out of memory. Tried (train.py:2)" in lines[0]
    assert "lower the batch size" in lines[1]


@pytest.mark.peer
def test_a_full_dev_shm_gets_its_remedy(box):
    box.write(
        "train.py",
        "import torch\nlist(torch.utils.data.DataLoader(torch.ones(4, 10**6), num_workers=1))",
    )
    script = "mount -t tmpfs -o size=1m none /dev/shm; exec inspan run train.py"
    assert "--shm-size" in summary(box.spawn([*IN_NAMESPACE, script]).wait(1))[1]


@pytest.mark.peer
def test_a_port_in_use_gets_its_remedy(box):
    box.write("train.py", MEET)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        job = box.run(f"run --master-port {taken.getsockname()[1]} train.py", status=1)
    assert "drop --master-port" in summary(job)[1]


def test_a_missing_module_gets_its_remedy_with_the_python_that_ran(box):
    box.write("train.py", "import no_such_module")
    lines = summary(box.run("run train.py", status=1))
    assert "No module named 'no_such_module' (train.py:1)" in lines[0]
    assert sys.prefix in lines[1]


@pytest.mark.parametrize("kills", [0, 1])
def test_sigkill_is_blamed_on_the_oom_killer_only_if_the_kernel_counted_a_kill(box, kills):
    box.write("vmstat", "oom_kill 0\n")
    box.write("job.sh", f"echo oom_kill {kills} > vmstat; kill -9 $$")
    script = "mount --bind vmstat /proc/vmstat; exec inspan run ./job.sh"
    job = box.spawn([*IN_NAMESPACE, script]).wait(137)
    assert ("OOM killer" in job.err) == bool(kills)


def test_a_crash_is_reported_with_its_signal_file_and_line(box):
    box.write("train.py", "import ctypes\n\nctypes.string_at(0)\n")
    lines = summary(box.run("run train.py", status=139))
    assert lines[0] == "error: the command was killed by SIGSEGV (train.py:3)"


def test_time_limit_lets_the_ranks_save_and_does_not_restart(box):
    script = "trap 'echo saved; exit 1' TERM; while :; do sleep 0.01; done"
    job = box.run("run -g 2 --time-limit 1s --max-restarts 3 sh -c", script, status=124)
    assert (job.out, "--time-limit of 1" in job.err) == ("saved\nsaved\n", True)


def test_time_limit_fails_only_the_trial_that_reaches_it(box):
    line = "tune --sampler grid --time-limit 2s --minimize loss --json sh -c"
    trials = box.json(line, 'sleep "$0"; echo loss=1', "choice(0,600)")["trials"]
    failures = {trial["params"]["arg3"]: trial["failure"] for trial in trials}
    assert (failures[0], "--time-limit" in failures[600]) == (None, True)


def test_restarts_keep_the_lease_and_end_with_the_last_failure(box):
    script = '[ $RANK = 1 ] || exec sleep 600; echo "$INSPAN_LEASE" >> leases.txt; exit 3'
    job = box.run("run -g 2 --max-restarts 2 sh -c", script, status=3)
    assert (len(box.lines("leases.txt")), len(set(box.lines("leases.txt")))) == (3, 1)
    assert "restarting all ranks (2 of 2)" in job.err


@pytest.mark.peer
@pytest.mark.slow
def test_fifty_of_fifty_restarts_reconnect_on_a_fresh_port(box):
    ending = """
total = torch.ones(1)
dist.all_reduce(total)
restart = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
if rank == restart % 2:
    print(restart, int(total), os.environ["MASTER_PORT"])
    os._exit(restart < 50)
time.sleep(600 * (restart < 50))
"""
    box.write("train.py", MEET + ending)
    job = box.start("run -g 2 --max-restarts 50 train.py")
    for restart in range(10, 51, 10):
        job.says(f"\n{restart} 2 ")
    rows = [line.split() for line in job.wait().out.splitlines() if line[0].isdigit()]
    assert [row[:2] for row in rows] == [[str(n), "2"] for n in range(51)]
    assert all(rows[n][2] != rows[n + 1][2] for n in range(50))

"""--warm: a trial is forked from a Python that has imported PyTorch, and behaves as a cold one."""

import contextlib
import gzip
import signal
import zipfile

import psutil
import pytest

from support import is_running, wait_until

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer]

TUNE = "tune --minimize loss --json --seed 0 --parallel 1"


def warm_pythons(search):
    """The server, and those that stand by for the next trial."""
    found = []
    for process in psutil.Process(search.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * ("(waiting to start warm trials)" in process.cmdline())
    return found


def test_a_seeded_script_sees_and_gives_what_it_does_from_a_cold_start(box):
    (box.folder / "code").mkdir()
    box.write("code/helper.py", "STEPS = 5")
    box.write(
        "code/train.py",
        """
        import os, signal, sys
        was_warm = "torch" in sys.modules
        os.environ["MKL_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "2"
        import helper, inspan, numpy, psutil, random, torch
        for seed in (torch.manual_seed, numpy.random.seed, random.seed):
            seed(0)
        model = torch.nn.Linear(8, 1)
        optimizer = torch.optim.Adam(model.parameters(), lr=float(sys.argv[1]))
        for _ in range(helper.STEPS):
            loss = model(torch.randn(16, 8)).square().mean() + numpy.random.rand() + random.random()
            loss.backward()
            optimizer.step()
        me = psutil.Process()
        inspan.report(loss=loss, was_warm=was_warm, seen=repr([
            __name__, __file__, sys.argv, sys.path[0], sys.stdin.read(), torch.get_num_threads(),
            [word for word in me.cmdline() if word], me.parent().name(), os.getpgrp() == me.pid,
            sorted(os.environ),
            signal.getsignal(signal.SIGINT), signal.pthread_sigmask(signal.SIG_BLOCK, []),
            [file.path for file in me.open_files() if "inspan-stack" not in file.path],
        ]))
        """,
    )
    cold, warm = (
        box.json(f"{TUNE} -n 2 --new {flag} code/train.py 'uniform(0,1)'")["trials"]
        for flag in ("", "--warm")
    )
    for before, after in zip(cold, warm, strict=True):
        assert after["value"] == before["value"]
        assert after["user_attrs"] == before["user_attrs"] | {"was_warm": True}


def test_unseeded_ranks_and_trials_all_differ_and_ddp_works(box):
    box.write(
        "train.py",
        """
        import numpy, random, torch, torch.distributed as dist
        for draw in (torch.rand(1, dtype=float).item(), numpy.random.rand(), random.random()):
            print(draw, file=open("draws", "a"))
        dist.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
        for batch in torch.utils.data.DataLoader(torch.ones(1, 1) * dist.get_rank(), num_workers=1):
            model(batch).sum().backward()
        print("loss =", model.module.weight.grad.item())
        """,
    )
    trials = box.json(f"{TUNE} -n 3 -g 2 --warm python -u -m train 'int(1,9)'")["trials"]
    assert [trial["value"] for trial in trials] == [0.5] * 3
    assert len(set(box.lines("draws"))) == 18


def test_it_ends_as_the_interpreter_does(box):
    box.write(
        "train.py",
        """
        import atexit, ctypes, gzip, sys, threading, zipfile
        class Last:
            def __del__(self):
                open("finalised", "w").write("yes")
        last = Last()
        Last.archive = zipfile.ZipFile("held.zip", "w")
        sys.kept = [open("plain", "w"), gzip.open("packed.gz", "wt")]
        for file in sys.kept:
            file.write("never closed")
        threading.Timer(0.2, lambda: open("thread", "w").write("joined")).start()
        atexit.register(lambda: ctypes.CDLL(None).printf(b"loss=1"))
        sys.exit([0, 7, "gave up", 0][int(sys.argv[1])] if sys.argv[1] != "3" else 1 / 0)
        """,
    )
    tries = " ".join(f"--try arg1={n}" for n in range(4))
    trials = box.json(f"{TUNE} -n 4 --warm {tries} train.py 'int(0,3)'")["trials"]
    assert trials[0]["value"] == 1
    for trial, reason in zip(
        trials[1:], ["status 7", "status 1", "by zero (train.py:12)"], strict=True
    ):
        assert reason in trial["failure"]
    assert [box.lines(name) for name in ("plain", "thread", "finalised")] == [
        ["never closed"],
        ["joined"],
        ["yes"],
    ]
    assert zipfile.is_zipfile(box.folder / "held.zip")
    assert gzip.decompress((box.folder / "packed.gz").read_bytes()) == b"never closed"


STUBBORN = """
    import os, subprocess, time
    orphan = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"], start_new_session=True)
    open("pids", "a").write(f"{os.getpid()}\\n{orphan.pid}\\n")
    while not os.path.exists("go"):
        time.sleep(0.02)
    print("loss=1")
"""


@pytest.mark.parametrize("victim", ["search", "keeper"])
def test_nothing_outlives_its_lease(box, victim):
    box.write("train.py", STUBBORN)
    search = box.start(f"{TUNE} -n 1 -g 2 --devices 0-1 --warm train.py 'int(1,9)'")
    pids = box.pids("pids", 4)
    assert not [f for p in warm_pythons(search) for f in p.open_files() if "leases" in f.path]
    check = f"for pid in {' '.join(map(str, pids))}; do [ -e /proc/$pid ] && echo $pid; done; true"
    following = box.start("run --devices 0 sh -c", check)
    following.says("waiting")
    (search.process if victim == "search" else search.keepers()[0]).send_signal(signal.SIGKILL)
    assert following.wait().out == ""
    wait_until(lambda: not box.survivors())


def test_without_its_server_the_search_goes_on_cold(box):
    box.write("train.py", STUBBORN)
    search = box.start(f"{TUNE} -n 2 --warm train.py 'int(1,9)'")
    rank = box.pids("pids", 2)[0]
    while pythons := warm_pythons(search):
        with contextlib.suppress(psutil.NoSuchProcess):
            pythons[0].kill()
    search.says("trials start cold")
    assert is_running(rank)
    box.write("go", "")
    assert search.wait().err.count("loss=1") == 2


def test_trials_stay_warm_after_a_keeper_is_killed(box):
    box.write("train.py", STUBBORN + "    import sys; assert 'torch' in sys.modules")
    search = box.start(f"{TUNE} -n 3 --warm train.py 'int(1,9)'")
    box.pids("pids", 2)
    search.keepers()[0].kill()
    box.pids("pids", 4)
    box.write("go", "")
    assert search.wait().err.count("loss=1") == 2
    assert not box.survivors()


def test_a_warm_rank_shows_its_stack_when_it_stalls(box):
    box.write("train.py", "import time\ndef load(): time.sleep(600)\nload()")
    search = box.run(f"{TUNE} -n 1 --warm --stall-timeout 2s train.py 'int(1,9)'", status=1)
    assert "train.py:2 in load" in search.err
    assert "ending.py" not in search.err


def test_a_command_that_is_not_python_is_refused(box):
    assert (
        "--warm needs a Python script"
        in box.run(f"{TUNE} -n 1 --warm echo 'int(1,9)'", status=2).err
    )

"""`inspan why` on small programs. Other tests load the cores, so `oversubscribed` is set aside."""

import json
import signal
import sys

import psutil
import pytest

from benchmarks.server import USERS, shared_server

from gpus import HEAT, LOST, POWER_CAP
from support import BUILD, wait_until

PRELUDE = """
import os, sys, time
def ready():
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
"""
BUSY = "ready()\nwhile True: pass"
ASLEEP = "ready()\ntime.sleep(600)"
FED = {"utilization": 97, "milliwatts": 350_000}
SPINNING = {"utilization": 100, "milliwatts": 80_000}
# Workers without PyTorch's names, as another framework would have.
POOL = """
import multiprocessing
def load(_):
    {}
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        for step, _ in enumerate(pool.imap(load, range(20_000))):
            sum(range(20_000))
            step or ready()
"""


def plain(box, code, **options):
    box.spawn([sys.executable, box.write("job.py", PRELUDE + code)], **options)
    return box.pids("pids", 1)[0]


def leased(box, code, options="", ranks=1):
    box.write("job.py", PRELUDE + code)
    job = box.start(f"run {options} job.py")
    return job, box.pids("pids", ranks)


def findings(answer):
    return {f["kind"]: f for f in answer["findings"] if f["kind"] != "oversubscribed"}


def undisturbed(box, subject, seconds=2.5):
    """Watches again if other tests have starved the watch, or crowded the cores in its course."""
    disturbances = ("too briefly", "still starting", "passing phase (oversubscribed)")

    def ask():
        answer = box.json(f"why {subject} --seconds {seconds} --json")
        return not any(sign in " ".join(answer["notes"]) for sign in disturbances) and answer

    return wait_until(ask, "an undisturbed watch")


def watched(box, subject, seconds=2.5):
    return findings(undisturbed(box, subject, seconds))


def keepers_answer(box, kind):
    """The keeper's own, which comes without a new watch."""

    def ask():
        answer = box.json("why 1 --json")
        return kind in findings(answer) and answer

    return wait_until(ask, kind)


def test_a_job_that_feeds_its_gpu_is_healthy(box, gpus):
    pid = plain(box, BUSY)
    gpus.add_process(1, pid, 9000)
    gpus.change(1, **FED, clock_reasons=POWER_CAP, clock=1300)
    answer = undisturbed(box, f"--pid {pid}")
    assert findings(answer) == {}
    assert answer["health"] in ("healthy", "oversubscribed"), answer["notes"]
    assert "GPU 1 is 97% busy" in answer["summary"]


def test_a_finding_has_its_evidence_and_advice_as_text_and_as_json(box, gpus):
    _, (pid,) = leased(box, BUSY)
    gpus.add_process(0, pid, 9000)
    gpus.change(0, utilization=25)
    finding = findings(keepers_answer(box, "host-bound"))["host-bound"]
    assert set(finding) == {"kind", "evidence", "advice"}
    assert "job.py:6 in <module>" in finding["evidence"]
    shown = box.run("why 1").out
    assert "host-bound: the main thread is " in shown
    assert f"  fix: {finding['advice']}" in shown


def test_the_keeper_answers_from_what_it_has_seen_already(box, gpus):
    leased(box, ASLEEP)
    wait_until(lambda: box.json("why 1 --json")["seconds"] > 5.5, "the keeper's answer")
    # A new watch would have to start the driver, and could not see the lease's GPU.
    gpus.configure(init_error=18)
    found = findings(box.json("why 1 --json"))
    assert list(found) == ["idle-gpu", "stalled"]
    assert "no process of the job has opened it" in found["idle-gpu"]["evidence"]


@pytest.mark.parametrize(
    ("work", "kind", "evidence"),
    [
        ("sum(range(1_000_000))", "loader-cpu", "1 loader worker is"),
        ("file = open('job.py'); time.sleep(0.05)", "loader-io", "files on /"),
    ],
)
def test_the_workers_of_any_framework_are_found(box, work, kind, evidence):
    assert evidence in watched(box, f"--pid {plain(box, POOL.format(work))}")[kind]["evidence"]


def test_a_trainer_that_waits_for_its_own_reading_thread_is_not_stalled(box):
    code = """
import queue, threading
batches = queue.Queue()
def read():
    while True:
        time.sleep(0.05)
        batches.put(open("job.py").read())
threading.Thread(target=read).start()
ready()
while True: batches.get()
"""
    assert list(watched(box, f"--pid {plain(box, code)}")) == ["loader-io"]


def test_a_watch_that_is_drawn_out_sees_one_unbroken_stall(box):
    leased(box, ASLEEP)
    assert box.json("why 1 --json")["health"] == "stalled"


def test_a_frozen_keepers_last_answer_is_not_repeated(box):
    job, (pid,) = leased(box, BUSY)
    wait_until(lambda: box.json("why 1 --json")["summary"])
    for process in (*job.keepers(), psutil.Process(pid)):
        process.suspend()
    assert "stopped by a signal" in findings(keepers_answer(box, "stalled"))["stalled"]["evidence"]


def test_another_jobs_work_on_the_same_gpu_is_no_progress(box, gpus):
    pid = plain(box, ASLEEP)
    gpus.add_process(0, pid, 9000)
    gpus.add_process(0, box.spawn(["sleep", "600"]).pid, 9000)
    gpus.change(0, **FED)
    assert list(watched(box, f"--pid {pid}")) == ["stalled"]


def test_a_wrapper_that_relays_a_busy_program_is_no_starved_trainer(box):
    box.write("inner.py", "while True: print(sum(range(300_000)), flush=True)")
    code = """
import subprocess
with subprocess.Popen([sys.executable, "inner.py"], stdout=subprocess.PIPE) as inner:
    ready()
    for line in inner.stdout:
        pass
"""
    assert watched(box, f"--pid {plain(box, code)}") == {}


def test_the_mount_that_the_workers_wait_for_is_named(box):
    (box.folder / "the data").mkdir()
    box.write("job.py", PRELUDE + POOL.format("file = open('the data/a'); time.sleep(0.05)"))
    script = "mount -t tmpfs none 'the data'; touch 'the data/a'; exec python job.py"
    box.spawn(["unshare", "--map-root-user", "--mount", "sh", "-ec", script])
    found = watched(box, f"--pid {box.pids('pids', 1)[0]}")
    assert f"files on {box.folder}/the data (tmpfs)" in found["loader-io"]["evidence"]


def test_more_busy_processes_than_cores_are_oversubscribed(box):
    core = psutil.Process().cpu_affinity()[0]
    box.write("job.py", PRELUDE + BUSY)
    job = box.spawn(["taskset", "-c", str(core), "sh", "-c", "python job.py & " * 4 + "wait"])
    box.pids("pids", 4)
    (finding,) = undisturbed(box, f"--pid {job.pid}", 3)["findings"]
    assert finding["kind"] == "oversubscribed"
    assert "4 threads want to run on 1 core" in finding["evidence"]
    assert "OMP_NUM_THREADS=1" in finding["advice"]


def test_growing_memory_gets_its_rate_and_the_time_left(box):
    code = """
ready()
kept, start = [], time.monotonic()
while len(kept) < 1000:
    if len(kept) < 30 * (time.monotonic() - start):
        kept.append(b"x" * 2**20)
"""
    evidence = watched(box, f"--pid {plain(box, code)}", 4)["memory-growth"]["evidence"]
    assert float(evidence.split()[5]) == pytest.approx(30, rel=0.3)
    assert "left run out in" in evidence


def test_a_stopped_job_is_stalled_and_the_advice_is_to_continue_it(box):
    pid = plain(box, BUSY)
    psutil.Process(pid).suspend()
    assert "kill -CONT" in watched(box, f"--pid {pid}")["stalled"]["advice"]


def test_full_utilisation_at_low_power_is_waiting(box, gpus):
    code = "ready()\nwhile True: os.environ['RANK'] == '1' and time.sleep(600)"
    _, pids = leased(box, code, "-g 2", 2)
    for pid in pids:
        gpus.add_process(int(psutil.Process(pid).environ()["RANK"]), pid, 9000)
    gpus.change(0, **SPINNING)
    gpus.change(1, utilization=0)
    found = watched(box, "1")
    assert list(found) == ["stalled", "straggler"]
    assert "the others wait for rank 1, which sleeps" in found["straggler"]["evidence"]


def test_a_rank_stands_for_its_whole_job(box, gpus):
    _, pids = leased(box, BUSY, "-g 2", 2)
    for pid in pids:
        gpus.add_process(0, pid, 9000)
    gpus.change(0, **FED)
    gpus.change(1, utilization=0)
    shown = box.run(f"why --pid {pids[0]} --seconds 2")
    assert "watched as a whole" in shown.err
    assert "idle-gpu: GPU 1 ran nothing" in shown.out
    assert "set_device" in shown.out


def test_one_process_that_loads_one_of_its_gpus_is_imbalanced_and_a_hot_one_throttled(box, gpus):
    pid = plain(box, BUSY)
    gpus.add_process(0, pid, 30_000)
    gpus.add_process(1, pid, 5000)
    gpus.change(0, **FED, clock_reasons=HEAT, clock=705, celsius=91)
    gpus.change(1, utilization=20)
    found = watched(box, f"--pid {pid}", 1.5)
    assert list(found) == ["throttled", "imbalanced"]
    assert "heat (91C) 100% of the time, to 50% of its top clock" in found["throttled"]["evidence"]
    assert "DistributedDataParallel" in found["imbalanced"]["advice"]


def test_a_gpu_that_is_used_but_not_leased_is_named_from_inside_and_outside(box, gpus):
    _, (pid,) = leased(box, BUSY)
    outsider = box.spawn(["sleep", "600"])
    gpus.add_process(0, outsider.pid, 900)
    gpus.add_process(3, pid, 9000)
    assert "GPU 3" in findings(keepers_answer(box, "outside-lease"))["outside-lease"]["evidence"]
    found = watched(box, f"--pid {outsider.pid}", 1.5)
    assert "GPU 0, which another job has leased" in found["outside-lease"]["evidence"]


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"utilization": None}, "no utilisation for GPU 0"),
        ({"error": LOST}, "a GPU of its lease cannot be read"),
        ({"utilization": 100, "milliwatts": 80_000}, "at only 20% of its power limit"),
    ],
)
def test_a_gpu_that_cannot_be_judged_is_not_called_healthy(box, gpus, change, note):
    _, (pid,) = leased(box, "ready()\nwhile True: print(); time.sleep(0.02)")
    gpus.add_process(0, pid, 9000)
    gpus.change(0, **change)
    answer = undisturbed(box, "1")
    assert answer["health"] == "unknown"
    assert note in " ".join(answer["notes"])


@pytest.mark.parametrize(
    ("machine", "gpu", "note"),
    [
        ({"hangs": True}, {}, "has not answered"),
        ({"init_error": 18}, {}, "version mismatch"),
        ({}, {"processes": [{"pid": 5_000_000, "mib": 900, "foreign": True}]}, "container"),
        ({}, {"memory": {"total": 40960, "reserved": 600, "used": 9000}}, "container"),
    ],
)
def test_a_driver_that_hides_the_gpus_leaves_the_rest_of_the_answer(box, gpus, machine, gpu, note):
    pid = plain(box, ASLEEP)
    gpus.change(0, **gpu)
    gpus.configure(**machine)
    answer = undisturbed(box, f"--pid {pid}")
    assert answer["health"] == "stalled"
    assert note in " ".join(answer["notes"])


def test_thin_evidence_is_said_to_be_so(box):
    pid = plain(box, BUSY)
    brief = box.run(f"why --pid {pid} --seconds 0.2 --json")
    assert (json.loads(brief.out)["findings"], json.loads(brief.out)["health"]) == ([], "unknown")
    assert "too thin" in brief.err
    assert "healthy" not in box.run(f"why --pid {pid} --seconds 0.2").out
    ending = box.spawn(["sleep", "600"])
    asking = box.start(f"why --pid {ending.pid} --seconds 3000")
    wait_until(lambda: psutil.Process(asking.pid).num_ctx_switches().voluntary > 2)
    ending.signal(signal.SIGKILL)
    assert "ended" in asking.wait(None).out + asking.err


def test_each_trial_of_a_search_is_named(box, gpus):
    gpus.change(0, utilization=0)
    box.start("tune -n 1 --minimize loss -- sh -c 'echo $$ > pids; sleep 600' 'uniform(0,1)'")
    box.pids("pids", 1)
    evidence = findings(keepers_answer(box, "idle-gpu"))["idle-gpu"]["evidence"]
    assert evidence.startswith("trial 0: GPU 0")


def test_what_cannot_be_watched_is_an_error_or_unknown(box, gpus):
    box.run("run true")
    assert "job 1 has ended" in box.run("why 1", status=1).err
    assert "no job 7" in box.run("why 7", status=1).err
    assert "no process 999999999" in box.run("why --pid 999999999", status=1).err
    for line in ("why", "why 1 --pid 1", "why --pid 0", "why 1 --seconds 0", "why 1 --seconds x"):
        box.run(line, status=2)
    box.hold("-g 4")
    box.start("run true").says("waiting")
    assert "waits for devices" in box.run("why 3").out


def test_a_hung_driver_does_not_keep_a_launcher_from_stopping(box, gpus):
    job = box.hold()
    gpus.configure(hangs=True)
    wait_until(lambda: len(psutil.Process(job.pid).threads()) > 1, "a call into the driver")
    job.signal(signal.SIGTERM)
    job.wait(128 + signal.SIGTERM)


@pytest.mark.peer
@pytest.mark.slow
def test_a_long_job_and_a_long_search_end_with_a_line_on_their_devices(box, gpus):
    gpus.change(0, utilization=0)
    gpus.change(1, **FED)
    job = box.start("run --devices 0 sleep 31")
    search = box.start("tune --devices 1 -n 2 --minimize a sh -c 'sleep 16; echo a=$0' 'int(1,9)'")
    assert box.run("run --devices 2 true").err == ""
    (line,) = job.wait().err.splitlines()
    assert "the job kept the GPUs 0% busy" in line
    assert "found idle-gpu" in line
    assert search.wait().err.count("the trials kept the GPUs 97% busy") == 1


@pytest.mark.root
def test_another_users_process_is_diagnosed_without_root(box):
    with shared_server(BUILD, gpus=1) as server:
        victim = box.spawn(["sleep", "600"], **server.as_user(USERS[0]))
        answer = box.json(
            f"why --pid {victim.pid} --seconds 2.5 --json", **server.as_user(USERS[1])
        )
    assert answer["health"] == "stalled"
    assert "another user's" in " ".join(answer["notes"])

"""One study on a real PostgreSQL server, from several workers."""

import contextlib
import json
import select
import shutil
import signal
import socket
import tempfile
import threading
import time

import curves
import optuna
import psutil
import psycopg2
import pytest

from support import ROOT, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

PASSWORD = "hunter2"
TRIAL = "echo $INSPAN_TRIAL >> {0}/started; until [ -e {0}/go ]; do sleep 0.02; done; echo loss=$0"


class Server:
    def __init__(self, box, folder):
        self.box, self.folder = box, folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://lab:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def control(self, action, status=0):
        self.box.spawn([ROOT / "tests/postgres", action, self.folder, str(self.port)]).wait(status)

    def worker(self, options, url=None, folder=None, wrapper=()):
        """A worker in a folder of its own cannot see the others' locks, as on another machine."""
        cwd = self.box.folder / (folder or "")
        cwd.mkdir(exist_ok=True)
        line = f"inspan tune --minimize loss --json --storage {url or self.url} {options} sh -c"
        return self.box.spawn(
            [*wrapper, *line.split(), TRIAL.format(self.box.folder), "uniform(0,1)"], cwd=cwd
        )

    def study(self):
        storage = optuna.storages.RDBStorage(self.url.replace("://", "+psycopg2://"))
        (name,) = optuna.get_all_study_names(storage)
        return optuna.load_study(study_name=name, storage=storage)


@pytest.fixture
def server(box):
    # pytest's own folder is too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder:
        running = Server(box, folder)
        running.control("start")
        yield running
        running.control("immediate", None)


def assert_whole(worker, total):
    trials = json.loads(worker.wait().out)["trials"]
    assert [(t["number"], t["state"]) for t in trials] == [(n, "COMPLETE") for n in range(total)]
    assert all([t["value"]] == list(t["params"].values()) for t in trials)


def test_workers_share_one_study_and_total_that_optuna_can_continue(box, server):
    workers = [server.worker("-n 30 --parallel 1", folder=name) for name in "abc"]
    box.pids("started", 3)
    box.write("go", "")
    for worker in workers:
        assert_whole(worker, 30)
    assert sorted(box.pids("started", 30)) == list(range(30))
    server.study().optimize(lambda trial: trial.suggest_float("arg3", 0, 1), n_trials=1)
    assert_whole(server.worker("-n 33"), 33)


def test_the_copies_of_an_mpirun_start_one_new_study_in_a_database_that_optuna_made(box, server):
    optuna.storages.RDBStorage(server.url.replace("://", "+psycopg2://"))
    box.write("go", "")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "3"]
    server.worker("-n 9 --new", wrapper=mpirun).wait()
    assert len(server.study().trials) == len(box.lines("started")) == 9


def test_a_killed_workers_trial_is_rerun_and_a_stopped_ones_on_this_host_is_not(box, server):
    killed = server.worker("-n 3 --parallel 1")
    box.pids("started", 1)
    stopped = server.worker("-n 3 --parallel 1")
    box.pids("started", 2)
    killed.signal(signal.SIGKILL)
    stopped.signal(signal.SIGSTOP)
    last = server.worker("-n 3")
    assert sorted(box.pids("started", 4)) == [0, 0, 1, 2]
    box.write("go", "")
    stopped.signal(signal.SIGCONT)
    assert_whole(last, 3)
    assert len(box.lines("started")) == 4


@pytest.mark.peer
@pytest.mark.slow
def test_after_a_30_s_lock_only_the_dead_worker_on_another_machine_loses_its_trial(box, server):
    dead = server.worker("-n 2 --parallel 1", folder="dead")
    box.pids("started", 1)
    live = server.worker("-n 2 --parallel 1", folder="live")
    box.pids("started", 2)
    watcher = server.worker("-n 2", folder="watcher")
    watcher.says("resuming")
    dead.signal(signal.SIGKILL)
    with contextlib.closing(psycopg2.connect(server.url)) as holder:
        holder.cursor().execute("LOCK TABLE studies, trials, inspan_workers")
        time.sleep(30)
    assert box.pids("started", 3) == [0, 1, 0]
    box.write("go", "")
    assert_whole(live, 2)
    assert_whole(watcher, 2)
    assert len(box.lines("started")) == 3


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_results_that_come_while_the_server_is_down_are_kept(box, server, mode):
    worker = server.worker("-n 6")
    box.pids("started", 4)
    server.control(mode)
    box.write("go", "")
    worker.says("results are kept in memory")
    server.control("start")
    assert_whole(worker, 6)
    assert len(box.lines("started")) == 6


def test_a_search_that_holds_results_says_why_it_does_not_stop_yet(box, server):
    worker = server.worker("-n 1")
    box.pids("started", 1)
    server.control("immediate")
    box.write("go", "")
    wait_until(lambda: not worker.keepers())
    worker.says("results are kept in memory")
    worker.signal(signal.SIGTERM)
    worker.says("waiting for the database before stopping")
    server.control("start")
    assert "trial 0: loss=" in worker.wait(143).err


def lose_commit_answers(listener, port, lost):
    """Pass a connection on, and cut it once every third commit has gone through."""
    commits = 0
    with contextlib.suppress(OSError):
        while True:
            client, _ = listener.accept()
            with client, socket.create_connection(("127.0.0.1", port)) as server:
                is_fatal = False
                while True:
                    ready = select.select([client, server], [], [])[0][0]
                    if not (data := ready.recv(1 << 16)) or (ready is server and is_fatal):
                        break
                    commits += (is_commit := ready is client and b"COMMIT\0" in data)
                    is_fatal = is_commit and commits % 3 == 0
                    (server if ready is client else client).sendall(data)
                lost.append(is_fatal)


def test_a_commit_whose_answer_is_lost_neither_loses_nor_repeats_a_trial(box, server):
    box.write("go", "")
    lost = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(
            target=lose_commit_answers, args=(listener, server.port, lost), daemon=True
        ).start()
        url = server.url.replace(str(server.port), str(listener.getsockname()[1]))
        worker = server.worker("-n 8 --parallel 1", url=url + "?sslmode=disable&gssencmode=disable")
        assert_whole(worker, 8)
    assert sum(lost) >= 3
    assert box.pids("started", 8) == list(range(8))
    assert worker.err.count(": loss=") == 8


def test_the_password_is_nowhere_to_be_seen(box, server):
    worker = server.worker("-n 1 --log-file log", wrapper=["inspan", "run"])
    box.pids("started", 1)
    seen = [" ".join(p.cmdline()) for p in psutil.Process(worker.pid).children(recursive=True)]
    seen += [
        " ".join(psutil.Process(worker.pid).cmdline()),
        box.run("ps --json").out,
        box.run("status").out,
    ]
    box.write("go", "")
    line = (
        f"tune -n 1 --minimize x --storage {server.url} sh -c 'echo $0' 'x=int(1,2)' {server.url}"
    )
    seen.append(box.run(line).out)
    seen += [
        worker.wait().out,
        worker.err,
        box.run(f"study show --json --storage {server.url}").out,
    ]
    for url in (
        server.url.replace("lab:", "nobody:"),
        server.url.replace(PASSWORD, PASSWORD + "%zz"),
        server.url.replace(PASSWORD, "a@" + PASSWORD),
        server.url + "?colour=red",
    ):
        failed = server.worker("-n 1", url=url).wait(None)
        assert failed.err.startswith("error: ")
        seen.append(failed.err)
    seen += [
        box.run("study show", server.url, status=1).err,
        box.run("study list a", server.url, status=2).err,
    ]
    seen += [file.read_text(errors="replace") for file in box.folder.rglob("*") if file.is_file()]
    assert not [text for text in seen if PASSWORD in text]
    assert any("lab:***@" in text for text in seen)


def test_a_paused_trial_resumes_on_the_machine_that_has_its_files(box, server):
    line = curves.command(
        box, f"--budget 10 --resumable --reports 20 --parallel 1 --storage {server.url}"
    )
    workers = []
    for name in "ab":
        (box.folder / name).mkdir()
        shutil.copy(box.folder / "train.py", box.folder / name)
        workers.append(box.start(line, cwd=box.folder / name))
    results = [json.loads(worker.wait().out) for worker in workers]
    here, there = (curves.trained(box, f"{name}/trained") for name in "ab")
    assert here
    assert there
    assert not here.keys() & there.keys()
    assert all(epochs.count(1) == 1 for epochs in (here | there).values())
    assert results[0]["best"]["number"] == results[1]["best"]["number"]
    assert results[0]["best"]["value"] < 0.06
    assert not results[0]["warnings"]
    box.run(f"study delete {results[0]['study']} --yes --storage {server.url}")
    assert not box.json(f"study list --json --storage {server.url}")["studies"]

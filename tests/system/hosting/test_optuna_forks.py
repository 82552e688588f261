"""What the trials of an Optuna script share with it, and what keeps them apart."""

import json
import re
import shlex

import optuna
import pytest

from optuna_script import OWN, own_study, write
from searches import printed, stored

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer]


def test_each_trial_is_a_process_with_a_lease_and_the_data_is_loaded_once(box):
    write(
        box,
        before="log('loads', 1)",
        body="assert type(trial) is optuna.Trial and trial.distributions['x'].high == 99; "
        "log('runs', f'{os.getpid()} {os.environ[\"CUDA_VISIBLE_DEVICES\"]}'); "
        "trial.number < 4 and [time.sleep(0.01) for _ in iter(lambda: "
        "len(open('runs').readlines()) > 3, True)]",
    )
    job = box.run("tune s.py")
    pids, devices = zip(*map(str.split, box.lines("runs")), strict=True)
    assert (len(set(pids)), len(set(devices[:4])), box.lines("loads")) == (6, 4, ["1"])
    assert json.loads(printed(job, "values")) == [trial["value"] for trial in stored(box)]
    assert len(set(json.loads(printed(job, "values")))) == 6


def test_a_generator_of_the_scripts_gives_each_trial_other_numbers(box):
    write(box, before="import numpy; own = numpy.random.default_rng(0)", body="x = own.random()")
    assert len(set(json.loads(printed(box.run("tune s.py"), "values")))) == 6


def test_a_change_that_only_a_trial_shows_is_named(box):
    write(box, before="log_of = {'x': []}", body="log_of['x'].append(x)")
    assert box.run("tune s.py").err.count("changes to log_of") == 1


def test_devices_override_the_scripts_own_list(box):
    write(box, before="os.environ['CUDA_VISIBLE_DEVICES'] = '0'")
    assert "keep to the script's CUDA_VISIBLE_DEVICES=0" in box.run("tune s.py").err
    box.run("tune --new --devices 3 s.py")
    assert {trial["devices"][0] for trial in stored(box)} == {3}


REPLAYED = """
    import random, sys, types, optuna
    open("loads", "a").write("load\\n")
    if sys.argv[1] == "cuda":
        sys.modules["torch.cuda"] = types.SimpleNamespace(_initialized=True)
    random.seed(0)
    first = optuna.create_study(storage="sqlite:///own.db")
    first.optimize(lambda trial: trial.suggest_int("x", 1, 99), 2)
    second = optuna.create_study()
    try:
        second.optimize(lambda t: first.best_value + t.suggest_int("y", 0, 9) + random.random(), 2)
    finally:
        open("ends", "a").write("end\\n")
    assert all(0 < t.value - t.params["y"] - first.best_value < 1 for t in second.trials)
    print("fractions:", len({t.value % 1 for t in second.trials}))
"""


@pytest.mark.parametrize(("state", "loads"), [("cuda", 5), ("clean", 1)])
def test_a_later_search_sees_earlier_results_also_where_trials_replay_the_script(box, state, loads):
    box.write("s.py", REPLAYED)
    job = box.run("tune s.py", state)
    assert ("CUDA is already initialised" in job.err) == (state == "cuda")
    assert (len(box.lines("loads")), box.lines("ends")) == (loads, ["end"])
    assert printed(job, "fractions") == "2"
    again = box.spawn(shlex.split(printed(job, "reproduce"))).wait()
    assert float(again.out) == box.json("study best --json")["value"]
    assert len(optuna.get_all_study_names(f"sqlite:///{box.folder}/own.db")) == 1


def test_trials_do_not_disturb_what_the_script_has_open(box):
    write(
        box,
        before="""
import atexit, concurrent.futures, tempfile
atexit.register(log, "exits", 1)
folder, pool = tempfile.TemporaryDirectory(dir="."), concurrent.futures.ThreadPoolExecutor()
pool.submit(int).result()
written = open("written", "w"); written.write("first\\n")
log("data", "0123456789"); data = open("data", "rb", buffering=0); data.read(2)
""",
        body="assert data.read(3) == b'234' and os.path.isdir(folder.name); "
        "pool.submit(written.write, 'trial\\n').result()",
        after="assert data.read(1) == b'2'",
    )
    box.run("tune s.py")
    assert (box.lines("written"), box.lines("exits")) == (["first", *["trial"] * 6], ["1"])


def test_a_script_that_has_used_openmp_has_trials_with_their_own_share_of_threads(box):
    write(
        box,
        before="import torch; torch.set_num_threads(4); big = torch.ones(999, 999); big @ big + 1",
        body="assert torch.get_num_threads() == 2; big @ big + 1; x = torch.rand(1).item()",
        optimize="3",
    )
    job = box.run("tune s.py", env={"OMP_NUM_THREADS": "2"})
    assert len(set(json.loads(printed(job, "values")))) == 3


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_scripts_own_workers_each_add_their_trials_under_leases(box, method):
    box.write(
        "s.py",
        f"""
        import multiprocessing, optuna, os
        def objective(trial):
            return trial.suggest_float("x", 0, 1) + int(os.environ["CUDA_VISIBLE_DEVICES"])
        def work(_):
            optuna.load_study({OWN}).optimize(objective, 2)
        if __name__ == "__main__":
            optuna.create_study({OWN})
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(work, range(2))
        """,
    )
    box.run("tune s.py")
    assert [trial.state.name for trial in own_study(box).trials] == ["COMPLETE"] * 4


@pytest.mark.parametrize(
    "use",
    [
        "torch.ones(1).to(f'cuda:{gpu}')",
        "device = torch.device('cuda', gpu); torch.ones(1, device=device)",
    ],
)
def test_a_queue_of_gpus_is_named_as_the_cause(box, use):
    before = "import queue, torch; free = queue.Queue(); free.put(5)"
    write(box, before=before, body=f"gpu = free.get(); {use}", optimize="n_trials=9, n_jobs=2")
    failure = re.search("trial . failed.*", box.run("tune s.py", status=1).err)[0]
    assert "asks for cuda:5, but this trial has 1 GPU" in failure
    assert "queue of GPU numbers can go" in failure


def test_a_trial_stays_on_its_lease_whatever_it_sets(box):
    name = "os.environ['CUDA_VISIBLE_DEVICES']"
    write(box, body=f"before = {name}; {name} = '3'; assert {name} == before")
    assert box.run("tune s.py").err.count("queue of GPU numbers can go") == 1


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("global best; best = x", "best"),
        ("results.append(x)", "results"),
        ("table[trial.number] = x", "table"),
        ("own = []; own.append(results[:x]); own[0] = table.get(x)", None),
    ],
)
def test_changes_that_the_script_will_not_see_are_named_before_any_trial(box, body, name):
    write(box, before="results, table = [], {}", body=body, optimize="1")
    early = box.run("tune s.py").err.partition("[1/1]")[0]
    assert re.findall(r"changes to (\w+)", early) == ([name] if name else [])

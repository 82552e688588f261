"""`inspan tune search.py` for Optuna: what is honoured, what is shared, and what survives."""

import json
import re
import shlex
import signal

import optuna
import pytest

from frameworks import OPTUNA_5, use_packages
from searches import kill_when_paused, printed, stored
from support import wait_until

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer]

SCRIPT = """
import os, sys, time, optuna
from optuna import pruners, samplers
def log(name, text):
    with open(name, "a") as file:
        print(text, file=file)
{before}
def objective(trial):
    x = trial.suggest_int("x", 0, 99)
    {body}
    return x
if __name__ == "__main__":
    study = optuna.create_study({study})
    {prepare}
    study.optimize(objective, {optimize})
    print("states:", *(trial.state.name[0] for trial in study.trials))
    print("values:", [trial.value for trial in study.trials])
    {after}
"""
PAUSE = "if trial.number == 3 and 'PAUSE' in os.environ: log('paused', x); time.sleep(600)"
OWN = "study_name='own', storage='sqlite:///own.db'"


def write(box, **parts):
    blank = dict.fromkeys(("before", "body", "study", "prepare", "after"), "")
    box.write("s.py", SCRIPT.format(**blank | {"optimize": "n_trials=6"} | parts))


def own_study(box):
    return optuna.load_study(study_name="own", storage=f"sqlite:///{box.folder}/own.db")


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


def test_options_override_the_script(box):
    write(box, study=f"{OWN}, sampler=samplers.RandomSampler(1)", after="print(study.best_value)")
    line = "tune -n 3 --maximize score --sampler tpe --storage ours.db --study mine --json s.py"
    job = box.run(line)
    result = json.loads(job.out)
    assert (result["study"], len(result["trials"])) == ("mine", 3)
    assert float(job.err.split()[-1]) == max(trial["value"] for trial in result["trials"])
    assert not (box.folder / "own.db").exists()


def test_a_named_sampler_gives_the_trials_that_it_gives_alone(box):
    write(box, study="sampler=samplers.TPESampler(seed=1, n_startup_trials=3)")
    alone = box.spawn(["python", "s.py"]).wait()
    assert printed(box.run("tune --parallel 1 s.py"), "values") == printed(alone, "values")


def test_a_small_space_is_covered_before_any_repeat_and_the_total_holds(box):
    write(box, before="", body="")
    box.write("s.py", (box.folder / "s.py").read_text().replace("0, 99", "0, 3"))
    values = json.loads(printed(box.run("tune s.py"), "values"))
    assert (sorted(values[:4]), len(values)) == ([0, 1, 2, 3], 6)


@pytest.mark.parametrize(
    ("parts", "states"),
    [
        ({"body": "trial.number == 2 and study.stop()"}, "C C C"),
        ({"body": "trial.number == 1 and trial.study.stop()"}, "C C"),
        ({"optimize": "callbacks=[lambda s, t: t.number == 3 and s.stop()]"}, "C C C C"),
        ({"body": "time.sleep(3 * trial.number)", "optimize": "timeout=2.5"}, "C C"),
        ({"body": "1 / (trial.number % 3)", "optimize": "4, catch=ArithmeticError"}, "F C C F"),
        ({"body": "x = [1, float('nan'), None][trial.number]", "optimize": "3"}, "C F F"),
        ({"body": "trial.number == 1 and os.abort()", "optimize": "3"}, "C F C"),
        ({"optimize": "n_trials=0"}, ""),
    ],
)
def test_the_search_ends_where_optuna_would_end_it(box, parts, states):
    write(box, **parts)
    assert f"states: {states}".strip() + "\n" in box.run("tune --parallel 1 s.py").out


def test_a_caught_exception_is_not_blamed_on_its_gpu(box):
    write(box, body="1 / (trial.number % 2)", optimize="8, catch=ZeroDivisionError")
    job = box.run("tune s.py")
    assert (printed(job, "states"), "set aside" in job.err) == ("F C F C F C F C", False)


def test_an_exception_that_is_not_caught_reaches_the_script(box):
    write(box, body="trial.number == 1 and {}['key']", optimize="n_trials=1000")
    job = box.run("tune --parallel 1 s.py", status=1)
    assert job.err.endswith("KeyError: 'key'\n")
    assert "in objective" in job.err
    assert [trial["state"] for trial in stored(box)] == ["COMPLETE", "FAIL"]


def test_trials_that_all_crash_end_the_search_and_a_repaired_script_has_its_whole_grid(box):
    grid = "sampler=samplers.GridSampler({'x': range(20)})"
    write(box, body="os.abort()", study=grid, optimize="")
    assert "SIGABRT" in box.run("tune s.py", status=1).err
    assert len(stored(box)) < 10
    write(box, study=grid, optimize="")
    assert sorted(json.loads(printed(box.run("tune --resume s.py"), "values"))) == list(range(20))


@pytest.mark.parametrize(
    ("option", "pruner", "states"),
    [
        ("", "pruners.ThresholdPruner(upper=50)", "C P C"),
        ("", "pruners.NopPruner()", "C C C"),
        ("--prune asha", "pruners.NopPruner()", "C P P"),
        ("--prune none", "pruners.ThresholdPruner(upper=50)", "C C C"),
    ],
)
def test_the_pruner_is_the_scripts_unless_one_is_given(box, option, pruner, states):
    write(
        box,
        study=f"pruner={pruner}",
        prepare="[study.enqueue_trial({'x': x}) for x in (1, 99, 40)]",
        body="for step in range(9):\n        trial.report(x, step)\n"
        "        if trial.should_prune(): raise optuna.TrialPruned",
        optimize="3",
    )
    assert printed(box.run(f"tune --parallel 1 {option} s.py"), "states") == states
    assert " ".join(trial["state"][0] for trial in stored(box)) == states


def test_tried_and_enqueued_trials_come_first_and_a_trial_sees_the_study(box):
    write(
        box,
        prepare="study.enqueue_trial({'x': 7}, {'memo': 'a'})",
        body="log('seen', [len(trial.study.trials), trial.user_attrs]); "
        "study.set_user_attr('last', x)",
        optimize="3",
        after="assert study.user_attrs['last'] == study.trials[-1].value",
    )
    values = json.loads(printed(box.run("tune --parallel 1 --try x=5 s.py"), "values"))
    assert values[:2] == [7, 5]
    assert box.lines("seen") == ["[2, {}]", "[2, {'memo': 'a'}]", "[3, {}]"]


@pytest.mark.parametrize(
    "study",
    [
        "",
        "sampler=samplers.GridSampler({'x': range(6)})",
        "sampler=samplers.RandomSampler(0)",
        OWN,
        OWN + ", load_if_exists=True, sampler=samplers.TPESampler(seed=0)",
    ],
)
def test_the_same_command_resumes_after_a_kill(box, study):
    write(
        box,
        study=study,
        prepare="" if "Grid" in study else "study.enqueue_trial({'x': 50})",
        body=f"log('runs', x); trial.set_user_attr('kept', {{x}})\n    {PAUSE}",
        after="assert all(t.user_attrs['kept'] == {t.value} for t in study.trials)"
        if study != OWN and "load" not in study
        else "",
    )
    if "own" in study:
        box.write("s.py", (box.folder / "s.py").read_text().replace("{x})", "x)"))
    kill_when_paused(box, "tune --parallel 1 s.py")
    job = box.run("tune --parallel 1 s.py")
    runs = list(map(int, box.lines("runs")))
    values = json.loads(printed(job, "values"))
    assert printed(job, "states") == "C C C C C C"
    assert values == runs[:3] + runs[4:] == [trial["value"] for trial in stored(box)]
    assert values[4:] != values[1:3]
    if "Grid" in study:
        assert sorted(values) == list(range(6))


def test_a_finished_script_runs_again_as_it_would_alone(box):
    write(box, optimize="2")
    assert printed(box.run("tune s.py"), "values") == printed(box.run("tune s.py"), "values")
    write(box, study=OWN + ", load_if_exists=True", optimize="2")
    box.spawn(["python", "s.py"]).wait()
    box.run("tune s.py")
    box.run("tune s.py")
    assert [trial.state.name for trial in own_study(box).trials] == ["COMPLETE"] * 6
    write(box, study=OWN)
    assert "DuplicatedStudyError" in box.run("tune s.py", status=1).err
    (box.folder / "own.db").unlink()
    assert "[6/6]" in box.run("tune s.py").err


MODELS = """
    import os, sys, time, numpy, optuna
    data = numpy.random.rand(3) if "UNSEEDED" in os.environ else numpy.loadtxt("data")
    for model in os.environ["MODELS"].split():
        def objective(trial):
            if "PAUSE" in os.environ and trial.number == 1:
                open("paused", "w").close()
                time.sleep(600)
            return trial.suggest_int(model, 0, 9) + data.sum()
        name = f"run-{time.time()}" if "NAMED" in os.environ else None
        study = optuna.create_study(study_name=name)
        study.optimize(objective, 2)
        assert all(t.value == t.params[model] + data.sum() for t in study.trials)
"""


def test_a_finished_search_is_not_passed_off_as_one_with_other_inputs(box):
    box.write("s.py", MODELS)
    box.write("data", "1 2")
    box.run("tune s.py", env={"MODELS": "a b"})
    assert "[1/2]" not in box.run("tune s.py", env={"MODELS": "a b"}).err
    assert "model has changed" in box.run("tune s.py", env={"MODELS": "c a"}).err
    box.write("data", "1 3")
    assert "data has changed" in box.run("tune s.py", env={"MODELS": "c a"}).err


def test_a_resume_has_the_same_unseeded_data_and_names_what_differs(box):
    box.write("s.py", MODELS)
    box.env |= {"MODELS": "a", "UNSEEDED": "1", "NAMED": "1"}
    kill_when_paused(box, "tune --parallel 1 s.py")
    job = box.run("tune --parallel 1 s.py")
    assert "1 of 2 trials are done" in job.err
    assert "warning: the study's name has changed" in job.err


def test_a_named_metric_is_the_attribute_of_that_name(box):
    write(
        box, body="trial.set_user_attr('accuracy', 100 - x)", after="print('x:', study.best_params)"
    )
    job = box.run("tune --maximize accuracy s.py")
    assert printed(job, "x") == str({"x": min(trial["params"]["x"] for trial in stored(box))})


def test_a_script_can_load_its_study_under_other_names_and_storages(box):
    write(box, study=OWN, after=f"print('again:', len(optuna.load_study({OWN}).trials))")
    assert printed(box.run("tune --study mine --storage ours.db s.py"), "again") == "6"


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


def test_our_sampler_learns_from_the_trials_that_the_storage_has(box):
    write(box, study=OWN + ", load_if_exists=True", optimize="3")
    study = optuna.create_study(study_name="own", storage=f"sqlite:///{box.folder}/own.db")
    space = {"x": optuna.distributions.IntDistribution(0, 99)}
    study.add_trials(
        optuna.create_trial(params={"x": x}, distributions=space, value=x) for x in range(8, 99, 6)
    )
    assert max(json.loads(printed(box.run("tune --seed 0 --parallel 1 s.py"), "values"))[-3:]) < 30


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_trials_and_then_reaches_the_script(box, number):
    write(box, body=PAUSE)
    job = box.start("tune --parallel 1 s.py", env={"PAUSE": "1"})
    wait_until((box.folder / "paused").exists)
    job.signal(number)
    assert "the same command resumes" in job.wait(128 + number).err
    assert ("states" in job.out, box.survivors(), box.states()) == (False, [], ["free"] * 4)


def test_a_detached_search_is_a_job_with_the_scripts_output(box):
    write(box)
    job = box.run("tune --detach s.py").out.strip()
    assert "states: C C C C C C" in box.run("logs -f", job).out


def test_a_check_runs_one_trial_and_stores_nothing(box):
    write(box, study=OWN, body="log('runs', x)")
    job = box.run("tune --check s.py")
    assert ("states" in job.out, len(box.lines("runs"))) == (False, 1)
    assert not (box.folder / "own.db").exists()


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


def test_a_module_runs_with_its_package(box):
    (box.folder / "project").mkdir()
    box.write("project/parts.py", "HIGH = 9")
    box.write(
        "project/search.py",
        """
        import optuna
        from .parts import HIGH
        optuna.create_study().optimize(lambda trial: trial.suggest_int("x", 1, HIGH), 2)
        """,
    )
    result = box.json("tune --json -- python -m project.search")
    assert float(box.spawn(shlex.split(result["reproduce"])).wait().out) == result["best"]["value"]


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


def test_a_range_beside_a_search_script_is_questioned(box):
    write(box)
    job = box.run("tune -n 1 --minimize loss --param 'x=int(0,1)' s.py", status=1)
    assert "each trial runs the whole of that" in job.err


def test_a_script_without_a_search_is_told_so(box):
    box.write("s.py", "import optuna; s = optuna.create_study(); s.tell(s.ask(), 1)")
    job = box.run("tune s.py", status=2)
    assert "study.ask run in the script itself" in job.err
    assert "ended without a search" in job.err


@pytest.mark.parametrize("imports", ["import optuna; assert type(trial) is optuna.Trial", "pass"])
def test_a_named_function_has_a_real_trial_with_its_study(box, imports):
    box.write(
        "s.py",
        f"""
        def f(trial):
            {imports}
            x = trial.suggest_int("x", 0, 99)
            assert trial.study.direction.name == "MAXIMIZE" and trial.distributions["x"].high == 99
            assert len(trial.study.trials) == trial.number + 1 and trial.params == {{"x": x}}
            if trial.number == 2:
                assert trial.study.best_value == max(t.value for t in trial.study.trials[:2])
                trial.study.stop()
            return x
        """,
    )
    trials = box.json("tune -n 9 --parallel 1 --maximize x --json s.py:f")["trials"]
    assert [trial["state"] for trial in trials] == ["COMPLETE"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("target", ["s.py", "-n 2 --minimize x s.py:objective"])
def test_a_trial_that_breaks_a_constraint_of_optuna_5_is_not_the_best(box, target):
    use_packages(box, OPTUNA_5)
    write(box, body="trial.set_constraint('least', 50 - x)", optimize="2")
    assert box.json(f"tune --json --try x=10 --try x=70 {target}")["best"]["value"] == 70

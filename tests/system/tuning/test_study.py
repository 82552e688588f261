"""inspan study, on our own studies and on Optuna's, and the tools that read ours."""

import csv
import io
import json
import socket
import subprocess
import urllib.request

import optuna
import pytest
from browser import probe_in_chromium

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

NASTY = "=1+1</title></svg><img src=x onerror=alert(1)>\"'&\x1b[2J"


@pytest.fixture
def theirs(box):
    """By Optuna, with all states, a conditional parameter, and text that looks like code."""

    def objective(trial):
        x = trial.suggest_float("x", 1e-3, 1, log=True)
        if trial.suggest_categorical(NASTY, [NASTY, None, -1]) is None:
            trial.suggest_int("n", 0, 9)
        trial.set_user_attr("note", "@SUM(A1)\nnext")
        for step in range(3):
            trial.report(x * step, step)
        if trial.number == 1:
            raise optuna.TrialPruned
        return {2: float("nan"), 3: -float("inf")}.get(trial.number, x)

    storage, sampler = f"sqlite:///{box.folder}/o.db", optuna.samplers.RandomSampler(0)
    study = optuna.create_study(
        study_name="../" + NASTY, storage=storage, direction="maximize", sampler=sampler
    )
    study.optimize(objective, n_trials=20)
    study.ask()
    study.enqueue_trial({"x": 0.5})
    return study


def test_our_own_studies_are_listed_shown_and_ranked(box):
    first = box.json("tune -n 3 --maximize a --json --study one echo 'a=int(1,99)'")
    second = box.run("tune -n 4 --minimize b --study two echo 'b=int(1,99)'")
    listed = box.json("study list --json")["studies"]
    assert [(s["study"], s["counts"]["COMPLETE"]) for s in listed] == [("one", 3), ("two", 4)]
    assert listed[0]["best_value"] == first["best"]["value"]
    assert "maximize a" in box.run("study list").out
    assert box.json("study show one --json") == first
    assert box.run("study best").out == second.out
    assert box.json("study best --study one --json")["params"] == first["best"]["params"]
    _, _, best = box.run("study show one --top 1").out.splitlines()
    assert best.split()[0] == str(first["best"]["number"])


def test_optunas_study_is_read_as_optuna_reads_it_and_left_untouched(box, theirs):
    before = (box.folder / "o.db").read_bytes()
    result = box.json("study export --format json --storage o.db")
    for ours, trial in zip(result["trials"], theirs.trials, strict=True):
        value = None if ours["value"] is None else float(ours["value"])
        assert (ours["state"], value, ours["params"]) == (
            trial.state.name,
            trial.value,
            trial.params,
        )
        assert (dict(ours["curve"]), ours["user_attrs"]) == (
            trial.intermediate_values,
            trial.user_attrs,
        )
    assert result["best"]["number"] == theirs.best_trial.number
    for action in ("list", "show", "best", "report"):
        job = box.run(f"study {action} --storage o.db")
        assert "\x1b" not in job.out + job.err
    assert len(list(box.folder.glob("_._*.html"))) == 1
    assert (box.folder / "o.db").read_bytes() == before


def test_no_cell_of_the_csv_is_a_formula(box, theirs):
    header, *rows = csv.reader(io.StringIO(box.run("study export --storage o.db").out))
    assert [float(row[header.index("params_x")]) for row in rows[:20]] == [
        t.params["x"] for t in theirs.trials[:20]
    ]
    risky = {cell for row in [header, *rows] for cell in row if cell.startswith(tuple("=+-@\t\r"))}
    assert risky == {"-1"}
    assert rows[0][header.index("user_attrs_note")] == "'@SUM(A1) next"


def test_several_objectives_are_all_shown(box):
    study = optuna.create_study(
        storage=f"sqlite:///{box.folder}/o.db", directions=["minimize", "maximize"]
    )
    study.optimize(lambda trial: (trial.number, 10.5), n_trials=2)
    shown = box.run("study show --storage o.db")
    assert "the best only by the first" in shown.err
    assert shown.out.count("10.5") == 2
    assert "10.5" in box.run("study export --storage o.db").out


def test_mistakes_are_named_and_create_nothing(box):
    assert "no database" in box.run("study list", status=1).err
    assert not (box.folder / "inspan-runs").exists()
    box.run("tune -n 1 --minimize x --study first echo 'int(1,9)'", status=1)
    assert "did you mean first?" in box.run("study show frist", status=1).err
    assert "no trial of study first is complete" in box.run("study best", status=1).err
    assert "did you mean export?" in box.run("study exprot", status=2).err
    assert "the database itself" in box.run("study export -o inspan-runs/studies.db", status=2).err
    assert "No trial is complete" in box.run("study report -o -").out


PROBE = """<!DOCTYPE html><iframe src="r.html" width="1000" height="900" onload="
    const page = this.contentDocument, drawn = (e) => e.getBBox().width > 0;
    const marks = 'circle,rect:not(.grip,.range),polyline:not(.grid)';
    document.querySelector('pre').textContent = JSON.stringify({
        title: page.title,
        tags: [...new Set([...page.querySelectorAll('*')].map((e) => e.localName))],
        loaded: this.contentWindow.performance.getEntriesByType('resource').length,
        scripts: page.scripts.length,
        marks: Object.fromEntries([...page.querySelectorAll('svg')].map((svg) =>
            [svg.ariaLabel, [...svg.querySelectorAll(marks)].filter(drawn).length])),
    })"></iframe><pre></pre>"""


@pytest.mark.browser
@pytest.mark.peer
def test_the_report_draws_in_chromium_and_text_stays_text(box, theirs):
    box.run("study report --storage o.db -o r.html")
    page = probe_in_chromium(box, PROBE)

    shown = NASTY.replace("\x1b", "?")
    assert (page["title"], page["loaded"], page["scripts"]) == ("../" + shown, 0, 1)
    assert not {"img", "link"} & set(page["tags"])
    conditional = sum("n" in trial.params for trial in theirs.trials)
    assert page["marks"].pop("Device time") > 1
    assert page["marks"] == {
        "Parallel coordinates": 20,
        "History": 21,
        "Learning curves": 21,
        "x": 20,
        shown: 20,
        "n": conditional,
        "Importances": 3,
        "Timeline": 21,
    }


@pytest.mark.peer
def test_optuna_dashboard_shows_a_running_study_without_disturbing_it(box):
    script = 'echo step=1 loss=$0; [ "$INSPAN_TRIAL" != 2 ] || until [ -e go ]; do sleep 0.02; done'
    search = box.start(
        "tune -n 60 --parallel 1 --minimize loss --json sh -c", script, "uniform(0,1)"
    )
    search.says("[2/60]")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = "import optuna_dashboard as d; d.run_server('sqlite:///{}', '127.0.0.1', {})"
    box.spawn(
        ["python", "-c", start.format("inspan-runs/studies.db", port)], stdout=subprocess.DEVNULL
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def trials():
        try:
            with direct.open(f"http://127.0.0.1:{port}/api/studies/1") as answer:
                return json.load(answer)["trials"]
        except urllib.error.URLError:
            return []

    wait_until(
        lambda: (
            [(t["state"], len(t["intermediate_values"])) for t in trials()][1:]
            == [("Complete", 1), ("Running", 1)]
        )
    )
    box.write("go", "")
    wait_until(lambda: [t["state"] for t in trials()] == ["Complete"] * 60)
    assert "warning" not in search.wait().err
    assert [t["state"] for t in json.loads(search.out)["trials"]] == ["COMPLETE"] * 60

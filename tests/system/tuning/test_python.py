"""Functions that take a config, inspan.report and inspan.tune."""

import json

import pytest

from support import ROOT

pytestmark = pytest.mark.usefixtures("gpus")

PACKAGE = {"PYTHONPATH": str(ROOT / "python")}


@pytest.mark.parametrize(
    "ending",
    [
        "return config['x']",
        "return {'val_loss': config['x'], 'acc': 1}",
        "inspan.report(val_loss=9); inspan.report({'val/loss': config['x']})",
        "yield {'val_loss': 9}; yield {'val_loss': config['x']}",
        "print('val_loss:', config['x'])",
    ],
)
def test_a_trainable_gets_a_config_and_gives_its_result_in_any_way(box, ending):
    box.write(
        "t.py",
        f"""
        import inspan, sys
        def train(config):
            assert config == {{"x": config["x"], "dims": [1, 2], "amp": False, "tag": "7"}}
            assert sys.argv == ["t.py", "--fast"]
            {ending}
        """,
    )
    box.write("space.yaml", "x: {min: 1e-4, max: 1e-3}\ntag: {value: '7'}")
    line = "tune -n 2 --minimize val_loss --json --space space.yaml --param 'dims=choice([1,2])'"
    for trial in box.json(line, "--param", "amp=false", "t.py:train", "--fast")["trials"]:
        assert trial["value"] == trial["params"]["x"]


def test_a_declared_parameter_is_appended_to_a_command(box):
    best = box.json("tune -n 1 --minimize x --json --param 'x=int(3,4)' sh -c", 'echo "${0#--}"')[
        "best"
    ]
    assert best["value"] == best["params"]["x"]


REPORTING = """
    import inspan, os
    for step in (10, 20):
        print("loss=7 (0.5) loss=8")
        inspan.report(step=step, loss=step + int(os.environ.get("RANK", 0)), note="fine")
    inspan.report(seconds=3)
"""


def test_reports_replace_what_is_printed_and_only_rank_0_counts(box):
    box.write("t.py", REPORTING)
    best = box.json("tune -g 2 -n 1 --minimize loss --json t.py 'int(1,9)'")["best"]
    assert (best["value"], best["user_attrs"]) == (20, {"note": "fine", "seconds": 3})
    assert box.sql("SELECT step, intermediate_value FROM trial_intermediate_values") == [
        (10, 10),
        (20, 20),
    ]


def test_a_metric_that_is_never_reported_lists_those_that_were(box):
    box.write("t.py", REPORTING)
    assert (
        "names seen: loss, note, seconds"
        in box.run("tune -n 1 --minimize f1 t.py 'int(1,9)'", status=1).err
    )


def test_outside_a_search_a_report_does_nothing(box):
    box.write("t.py", "import inspan; inspan.report(step=1, loss=object())")
    for job in (
        box.spawn(["python", "-S", "t.py"], env=PACKAGE),
        box.start("run t.py", env={"PYTHONPATH": ""}),
    ):
        assert (job.wait().out, job.err) == ("", "")


def test_a_script_starts_a_search_and_gets_its_trials(box):
    box.write(
        "s.py",
        """
        import inspan, json

        def train(config):
            if config["kind"] == "it's, bad":
                raise ValueError("no")
            return {"loss": config["x"], "double": 2 * config["x"]}

        space = {"x": "uniform(0,1)", "kind": ["a", "it's, bad", None]}
        first = [{"x": 0, "kind": None}, {"kind": "it's, bad"}]
        search = inspan.tune(train, space, trials=4, minimize="loss", first=first, time_limit=600)
        failures = [trial.failure for trial in search.trials]
        print(json.dumps([search.best.params, search.best.metrics, failures]))
        try:
            inspan.tune(["echo"], trials=1, minimize="loss")
        except inspan.SearchError as error:
            print(error)
        """,
    )
    result, refused, *_ = box.spawn(["python", "s.py"], env=PACKAGE).wait().out.splitlines()
    params, metrics, failures = json.loads(result)
    assert (params, metrics, len(failures)) == ({"x": 0, "kind": None}, {"double": 0}, 4)
    assert "ValueError: no (s.py:5)" in failures[1]
    assert refused == "the command has no parameter to search"


def test_the_constants_of_a_space_arrive_as_they_were_given(box):
    box.write(
        "s.py",
        """
        import inspan, json, pathlib

        def train(config):
            pathlib.Path("got").write_text(json.dumps(config))
            return 0

        space = json.loads(pathlib.Path("space").read_text()) | {"x": [1, 2]}
        space["folder"] = pathlib.Path("my data")
        search = inspan.tune(train, space, trials=1, minimize="loss", devices=[2], first=[{"x": 2}])
        """,
    )
    texts = ["1.10", "007", "True", "", " a ", "[1]", "relu(x)", "'a'", 'it\'s "so"']
    constants = {f"t{i}": text for i, text in enumerate(texts)} | {"n": 3, "d": {"a": [0.5, "1"]}}
    box.write("space", json.dumps(constants))
    box.spawn(["python", "s.py"], env=PACKAGE).wait()
    assert json.loads(box.lines("got")[0]) == constants | {"x": 2, "folder": "my data"}
    assert box.json("study best --json")["devices"] == [2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("{'a': type('Categorical', (), {})()}", '"a" has a Categorical object'),
        ("{'a': [min, max]}", "only numbers, text, lists and dicts"),
        ("{'a': {'grid_search': [1, 2]}}", 'sampler="grid"'),
        ("{'a': {'momentum': 'uniform(0,1)'}}", "a name of its own"),
        ("{'a': float('inf')}", "must be finite"),
        ("gpus=0.25", "per_gpu=4"),
    ],
)
def test_what_would_not_reach_a_trial_whole_is_refused(box, arguments, cause):
    code = f"import inspan; inspan.tune(['true'], {arguments}, trials=1, minimize='loss')"
    assert cause in box.spawn(["python", "-c", code], env=PACKAGE).wait(1).err.splitlines()[-1]


@pytest.mark.parametrize(
    ("script", "remedy"),
    [
        ("def f(trial, data): return 0", "passes only the trial or the config"),
        ("def f(trial): return args\nif __name__ == '__main__': args = 1", "skips the __main__"),
    ],
)
def test_a_function_that_relies_on_its_script_gets_a_remedy(box, script, remedy):
    box.write("s.py", script)
    assert remedy in box.run("tune -n 1 --minimize loss s.py:f", status=1).err

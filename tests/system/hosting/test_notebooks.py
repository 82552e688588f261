"""`inspan.tune` with functions that no file names, also in a real Jupyter kernel."""

import json

import pytest

from frameworks import use_search_tools

pytestmark = pytest.mark.usefixtures("gpus")

# Runs cells, and prints what each has shown. One that says "stop here" is interrupted then.
NOTEBOOK = """
import json, sys
from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel()
for cell in json.loads(sys.argv[1]):
    shown = {"stream": ""}
    def take(message):
        content = message["content"]
        if message["msg_type"] == "stream":
            shown["stream"] += content["text"]
            if "stop here" in cell and "[1/" in content["text"]:
                manager.interrupt_kernel()
        shown.update(content.get("data", {}))
        shown.update({"error": content["ename"]} if "ename" in content else {})
    client.execute_interactive(cell, output_hook=take, timeout=100)
    print(json.dumps(shown))
manager.shutdown_kernel()
"""
SET_UP = """
import inspan, logging, os, time
from tqdm.auto import tqdm
logging.basicConfig(level=logging.INFO)
target = 3
def train(config):
    for _ in tqdm(range(2)):
        print("from a trial"); logging.info("logged in a trial")
    time.sleep(config.get("sleep", 0))
    return {"loss": abs(config["x"] - target), "pid": os.getpid()}
"""
SEARCH = "inspan.tune(train, {'x': [1, 2, 3, 4]}, trials=4, minimize='loss')"


def run_cells(box, *cells):
    use_search_tools(box)
    job = box.spawn(["python", "-c", NOTEBOOK, json.dumps([SET_UP, *cells])]).wait()
    return [json.loads(line) for line in job.out.splitlines()][1:]


@pytest.mark.peer
@pytest.mark.slow
def test_a_cells_function_is_searched_and_the_result_displays(box):
    search, table, again = run_cells(
        box,
        f"search = {SEARCH}; search",
        "frame = search.dataframe(); print(frame.metrics_pid.nunique(), list(frame.columns[:4]))",
        f"target = 1; print('best:', {SEARCH}.best.params)",
    )
    assert "[4/4]" in search["stream"]
    assert "in a trial" not in search["stream"]
    assert search["text/html"].startswith("<iframe")
    assert "&lt;svg" in search["text/html"]
    assert table["stream"] == "4 ['number', 'state', 'value', 'params_x']\n"
    assert "best: {'x': 1}" in again["stream"]
    log = next(box.folder.glob("inspan-runs/*/trial-0/rank0.log")).read_text()
    assert ("from a trial" in log, "logged in a trial" in log) == (True, True)


@pytest.mark.peer
@pytest.mark.slow
def test_an_interrupt_stops_the_trials_and_leaves_the_kernel_working(box):
    call = "inspan.tune(train, {'x': 1, 'sleep': [0, 600, 601]}, trials=3, minimize='loss')"
    stopped, after = run_cells(
        box,
        call + " # stop here",
        f"import psutil; print(psutil.Process().children(True), len({SEARCH}.trials))",
    )
    assert stopped["error"] == "KeyboardInterrupt"
    assert "the same call resumes" in stopped["stream"]
    assert "[] 4" in after["stream"]
    assert box.states() == ["free"] * 4


@pytest.mark.peer
@pytest.mark.slow
def test_a_kernel_that_has_started_cuda_sends_the_function(box):
    start = "import sys, types; sys.modules['torch.cuda'] = types.SimpleNamespace(_initialized=1)"
    (shown,) = run_cells(box, f"{start}; print('best:', {SEARCH}.best.params)")
    assert "best: {'x': 3}" in shown["stream"]


CLOSURES = """
    import functools, inspan

    def main(target):
        def train(config, scale):
            return scale * abs(config["x"] - target)
        settings = {"trials": 3, "minimize": "loss"}
        search = inspan.tune(functools.partial(train, scale=2), {"x": [1, 2, 3]}, **settings)
        print("best:", search.best.params)
        search = inspan.tune(lambda trial: abs(trial.suggest_int("x", 1, 3) - target), **settings)
        print("best:", search.best.params)
        try:
            inspan.tune(lambda config: 1 / 0, {"x": [1, 2]}, trials=1, minimize="loss")
        except inspan.SearchError as error:
            print("best:", "ZeroDivisionError" in str(error))

    main(2)
"""


@pytest.mark.parametrize("runner", [["python"], ["inspan", "tune"]])
def test_any_closure_is_searched(box, runner):
    box.write("s.py", CLOSURES)
    lines = box.spawn([*runner, "s.py"]).wait().out.splitlines()
    assert lines == ["best: {'x': 2}", "best: {'x': 2}", "best: True"]


def test_a_closures_search_is_resumed_only_by_name(box):
    code = (
        "import inspan, sys; inspan.tune(lambda c: open('runs', 'a').write('run\\n'), "
        "{'x': [1, 2]}, trials=2, minimize='loss', study=sys.argv[1] or None)"
    )
    for name in ("", "", "mine", "mine"):
        box.spawn(["python", "-c", code, name]).wait()
    assert len(box.lines("runs")) == 6

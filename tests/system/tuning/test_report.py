"""The report as a user works with it."""

import re

import pytest
from browser import probe_in_chromium

pytestmark = pytest.mark.usefixtures("gpus")

DRIVE = """<!DOCTYPE html><iframe src="r.html" width="1000" height="2000"></iframe><pre></pre>
<script>
document.querySelector("iframe").onload = ({ target }) => {
  const { contentDocument: page, contentWindow: view } = target;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const shown = () =>
    all("#trials tbody tr").filter((row) => row.offsetParent).map((row) => +row.cells[0].innerText);
  const click = (name) => (all("#trials th").find((th) => th.innerText === name).click(), shown());
  const type = (text) => {
    page.getElementById("filter").value = text;
    page.getElementById("filter").dispatchEvent(new view.Event("input"));
    return shown();
  };
  const drag = (name, from, to) => {
    const grip = page.querySelector(`[data-name=${name}] .grip`);
    const { top, height } = grip.getBoundingClientRect();
    for (const [kind, part] of [["down", from], ["move", to], ["up", to]]) {
      const where = { bubbles: true, clientY: top + part * height };
      grip.dispatchEvent(new view.PointerEvent("pointer" + kind, where));
    }
    return shown();
  };
  document.querySelector("pre").textContent = JSON.stringify({
    first: shown(), rising: click("width"), falling: click("width"),
    filtered: type("width >= 9 kind=<b>"), lines: all("#parallel polyline:not(.faint)").length,
    front: type("pareto"), cleared: type(""),
    dragged: drag("width", 0, 0.5), both: drag("kind", 0.5, 1),
    let_in: (drag("kind", 0.5, 0.5), drag("width", 0.5, 0.5)),
    charts: all("svg").map((svg) => svg.ariaLabel), bold: all("b").length,
  });
};
</script>"""
SEARCH = "tune --sampler grid --maximize acc --minimize size --json sh -c"
SCRIPT = 'echo "acc=$((${0#*=} + ${#1})) size=${0#*=} memory=$((2 * ${0#*=}))"'


@pytest.mark.browser
@pytest.mark.peer
def test_the_table_sorts_and_filters_and_the_parallel_coordinates_follow(box):
    result = box.json(SEARCH, SCRIPT, "width=int(1,12)", "kind=choice(<b>,long-one)")
    box.run("study repeat -n 2")
    box.run("study report -o r.html")
    page = probe_in_chromium(box, DRIVE)

    def params(numbers, name):
        return [result["trials"][number]["params"][name] for number in numbers]

    front = [trial["number"] for trial in result["pareto"]]
    assert page["first"][:12] == front
    assert params(page["rising"], "width") == sorted(2 * list(range(1, 13)))
    assert params(page["falling"], "width") == sorted(2 * list(range(1, 13)), reverse=True)
    assert params(page["filtered"], "width") == [12, 11, 10, 9]
    assert (page["lines"], page["bold"]) == (4, 0)
    assert sorted(page["front"]) == sorted(front)
    assert set(params(page["dragged"], "width")) == set(range(7, 13))
    assert params(page["both"], "kind") == ["<b>"] * 6
    assert len(page["cleared"]) == len(page["let_in"]) == 24
    assert {"Pareto front", "Metric memory", "Device time", "Repeats"} <= set(page["charts"])


def test_an_infeasible_trial_sets_no_record(box):
    box.run("tune --sampler grid --minimize loss --require 'loss>=3' echo 'loss=int(1,5)'")
    chart = box.run("study report -o -").out.split('aria-label="Device time"')[1].split("</svg>")[0]
    assert min(map(int, re.findall(r"trial \d+: (\d)", chart))) == 3

"""Failures that are not a configuration's own do not cost the budget."""

import json

import pytest

from benchmarks.tuning import mishaps

from support import BUILD, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

GRID = "tune --sampler grid --minimize loss --json"


def counted(result):
    """The state of each trial that counts, by its x."""
    trials = [trial for trial in result["trials"] if not trial["left_out"]]
    states = {trial["params"]["x"]: trial["state"] for trial in trials}
    assert len(states) == len(trials)
    return states


def all_complete(count):
    return dict.fromkeys(range(1, count + 1), "COMPLETE")


@pytest.fixture
def script(box):
    """Writes f.sh, which does `first` and then prints its x as the loss."""

    def write(first=""):
        return box.write("f.sh", f"x=${{1#x=}}; echo $x >> started\n{first}\necho loss=$x\n")

    return write


def begin(box, count, started=0, options="", **more):
    search = box.start(f"{GRID} {options} sh f.sh x=int(1,{count})", **more)
    wait_until(lambda: len(box.lines("started")) >= started)
    return search


@pytest.mark.parametrize(
    ("options", "bad", "named"),
    [("", "2", "GPU 2"), ("--per-gpu 2", "0", "GPU 0"), ("-g 2", "2,3", "GPUs 2,3")],
)
def test_a_device_that_fails_every_trial_is_set_aside(box, script, options, bad, named):
    script(
        f"""[ "$CUDA_VISIBLE_DEVICES" = {bad} ] && echo "RuntimeError: ECC error" && exit 1
        sleep 0.2"""
    )
    search = begin(box, 40, options=options).wait()
    result = json.loads(search.out)
    assert counted(result) == all_complete(40)
    assert result["best"]["value"] == 1
    assert f"{named} " in search.err.split("warning:", 1)[1]
    assert "set aside" in search.err
    assert len(result["trials"]) < 55
    assert box.states() == ["free"] * 4


@pytest.mark.parametrize(
    ("bad", "options", "count"), [("012", "", 8), ("01", "--parallel 1", 8), ("2", "", 4)]
)
def test_a_short_search_gets_all_its_results_from_the_good_devices(
    box, script, bad, options, count
):
    script(f"case $CUDA_VISIBLE_DEVICES in [{bad}]) echo ECC error; exit 1; esac; sleep 0.2")
    search = begin(box, count, options=options).wait()
    assert counted(json.loads(search.out)) == all_complete(count)
    assert "in the script" not in search.err


def test_a_control_leaves_the_files_of_trials_alone(box, script):
    script("[ $x = 1 ] || exit 1; echo $INSPAN_TRIAL_DIR > model$INSPAN_TRIAL")
    search = begin(box, 5, options="--parallel 1 --try x=1").wait()
    assert "running trial 0 again" in search.err
    assert box.lines("model0") == [json.loads(search.out)["best"]["folder"]]


def test_a_typo_that_is_repaired_costs_no_trial(box, script):
    script("sleep 0.1")
    search = begin(box, 60, started=12)
    script("sleeep 0.1 || exit")
    search.says("waits for a repair")
    script("sleep 0.1")
    result = json.loads(search.wait().out)
    assert counted(result) == all_complete(60)
    assert len(result["trials"]) < 80
    reruns = {trial["rerun_of"] for trial in result["trials"]}
    assert all(trial["number"] in reruns for trial in result["trials"] if trial["left_out"])


def test_data_that_is_away_for_a_while_costs_no_trial(box, script):
    data = box.write("data", "")
    script("sleep 0.1; cat data || exit")
    search = begin(box, 60, started=12)
    data.unlink()
    search.says("waits for a repair")
    assert "No such file" in search.err.split("warning:", 1)[1]
    data.touch()
    assert counted(json.loads(search.wait().out)) == all_complete(60)


@pytest.mark.slow
def test_a_break_that_lasts_stops_the_search_with_its_cause_and_it_can_go_on(box, script):
    data = box.write("data", "")
    script("sleep 0.1; cat data || exit")
    search = begin(box, 60, started=12)
    data.unlink()
    assert "No such file" in search.wait(1).err.split("error:")[-1]
    assert "FAIL" not in counted(json.loads(search.out)).values()
    data.touch()
    assert counted(json.loads(begin(box, 60).wait().out)) == all_complete(60)


def test_a_bad_region_counts_however_many_of_its_trials_come_together(box, script):
    script('[ $x -gt 8 ] && echo "RuntimeError: out of memory at $x" && exit 1; sleep 0.05')
    search = begin(box, 40).wait()
    result = json.loads(search.out)
    assert counted(result) == {x: "COMPLETE" if x <= 8 else "FAIL" for x in range(1, 41)}
    assert len(result["trials"]) == 40
    assert "set aside" not in search.err


def test_the_summary_counts_failures_by_cause_and_by_device(box, script):
    script("case $x in 3|7) echo ValueError: x is $x; exit 1;; 9) kill -9 $$;; esac")
    summary = begin(box, 12, options="--parallel 1").wait().err.split("3 trials failed")[1]
    assert "2 like trial" in summary
    assert "1 like trial" in summary
    assert "3 of 12 on GPU 0" in summary


@pytest.mark.parametrize(("soft", "hard"), [(40, 4096), (100, 100)])
def test_only_as_many_trials_start_as_the_limit_on_open_files_allows(box, script, soft, hard):
    script("ulimit -Sn >> limits; sleep 0.2")
    limits = f"ulimit -Sn {soft}; ulimit -Hn {hard}; exec inspan {GRID} --per-gpu 12 sh f.sh $0"
    search = box.spawn(["sh", "-c", limits, "x=int(1,60)"]).wait()
    result = json.loads(search.out)
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE"] * 60
    assert ("open files" in search.err) == (hard == 100)


def test_a_trial_that_cannot_be_started_does_not_count(box, script):
    script("sleep 0.1")
    search = begin(box, 30, started=6)
    [study] = (box.folder / "inspan-runs").glob("*/trial-0")
    blocked = study.with_name("trial-20")
    blocked.write_text("a file where the trial's folder belongs")
    search.says("could not be started")
    assert counted(json.loads(search.wait().out)) == all_complete(30)


def test_failed_trials_run_again_on_request(box, script):
    script("[ -e repaired ] || [ $((x % 4)) != 0 ] || exit 1")
    first = json.loads(begin(box, 12, options="--parallel 1").wait().out)
    assert list(counted(first).values()).count("FAIL") == 3
    box.write("repaired", "")
    assert json.loads(begin(box, 12).wait().out)["trials"] == first["trials"]

    tried = counted(json.loads(begin(box, 12, options="--try x=8").wait().out))
    assert [tried[x] for x in (4, 8, 12)] == ["FAIL", "COMPLETE", "FAIL"]
    search = begin(box, 12, options="--retry-failed").wait()
    assert "2 failed trials will be run again" in search.err
    assert counted(json.loads(search.out)) == all_complete(12)
    assert len(box.lines("started")) == 15


@pytest.mark.slow
def test_searches_with_a_fault_at_a_random_moment_end_right_or_name_it():
    assert mishaps.simulate(BUILD, 2 * len(mishaps.FAULTS)).count("right") == len(mishaps.FAULTS)

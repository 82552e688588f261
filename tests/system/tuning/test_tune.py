import json
import shlex

import pytest

pytestmark = pytest.mark.usefixtures("gpus")


def states(result):
    return [trial["state"] for trial in result["trials"]]


def test_a_search_prints_a_line_a_trial_and_then_the_best_with_its_command(box):
    box.write("f.sh", '#!/bin/sh\necho "Epoch [1/1], Val Loss: $2, acc=0.5"')
    search = box.run(
        "tune -n 12 --minimize val_loss --log-file log ./f.sh --lr 'uniform(0,1)' 'a b'"
    )
    lines = [line for line in search.err.splitlines() if line.startswith("[")]
    assert len(lines) == 12
    assert all("(val_acc=0.5)" in line for line in lines)
    assert "\x1b" not in search.err
    assert sum("] trial" in line for line in box.lines("log")) == 12

    ((best,),) = box.sql("SELECT MIN(value) FROM trial_values")
    command = shlex.split(search.out.split("reproduce:")[1])
    assert command[-1] == "a b"
    assert float(box.spawn(command).wait().out.split()[4].rstrip(",")) == best


def test_values_reach_the_command_as_typed_and_are_stored_as_numbers(box):
    box.write("f.sh", '#!/bin/sh\necho "$@" >> seen; echo loss=1')
    ranges = [
        "--batch-size",
        "choice(032,1e-3)",
        "--opt=choice(adam,$HOME)",
        "a.b=int(1,1)",
        r"\int(1,2)",
    ]
    result = box.json("tune --sampler grid --minimize loss --json ./f.sh", *ranges)
    assert sorted(box.lines("seen")) == sorted(
        f"--batch-size {size} --opt={opt} a.b=1 int(1,2)"
        for size in ("032", "1e-3")
        for opt in ("adam", "$HOME")
    )
    assert {"batch_size": 32, "opt": "adam", "a.b": 1} in [t["params"] for t in result["trials"]]


def test_each_trial_has_a_folder_with_its_logs_and_only_rank_0_gives_the_metric(box):
    script = 'echo "loss=$((RANK + 1))" >&2; [ "$0" = "$INSPAN_TRIAL_DIR" ] && touch "$0/model"'
    result = box.json(
        "tune -n 3 -g 2 --maximize loss --json sh -c", script, "{trial_dir}", "x=int(1,9)"
    )
    assert len({trial["folder"] for trial in result["trials"]}) == 3
    for trial in result["trials"]:
        assert trial["value"] == 1
        assert (box.folder / trial["folder"] / "model").exists()
        assert box.lines(f"{trial['folder']}/rank1.log") == ["loss=2"]
    assert result["best"]["folder"] + "/rerun" in result["reproduce"]


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
def test_an_exhausted_space_ends_the_search(box, sampler):
    search = box.run(
        f"tune -n 99 --sampler {sampler} --minimize a --json echo a=int(1,9) b=choice(x,y)"
    )
    trials = json.loads(search.out)["trials"]
    assert len({tuple(trial["params"].values()) for trial in trials}) == len(trials) == 18
    assert "exhausted" in search.err


def test_one_seed_gives_the_same_trials_even_across_a_resume(box):
    def params(storage, *totals):
        for total in totals:
            options = f"-n {total} --seed 3 --parallel 1 --storage {storage} --json"
            result = box.json(f"tune {options} --minimize a echo a=uniform(0,1) b=logint(1,99)")
        return [trial["params"] for trial in result["trials"]]

    assert params("a.db", 20) == params("sqlite:///b.db", 13, 20)


def test_a_failing_trial_fails_alone_with_its_reason_and_counts(box):
    box.write(
        "f.py",
        """
        import os, sys
        mode = sys.argv[2]
        print("acc=1" if mode == "silent" else "loss=0.5")
        if mode == "nan": print("loss=nan")
        if mode == "raise": raise MemoryError("no room")
        if mode == "killed": os.kill(os.getpid(), 9)
        """,
    )
    result = box.json(
        "tune -n 5 --minimize loss --json f.py --mode choice(ok,nan,silent,raise,killed)"
    )
    reasons = {trial["params"]["mode"]: trial["failure"] for trial in result["trials"]}
    assert reasons["ok"] is None
    assert reasons["nan"] == "loss is nan"
    assert "names seen: acc" in reasons["silent"]
    assert "MemoryError: no room (f.py:5)" in reasons["raise"]
    assert "SIGKILL" in reasons["killed"]
    assert not any(trial["left_out"] for trial in result["trials"])
    assert box.states() == ["free"] * 4


def test_when_the_first_few_all_fail_the_search_stops_and_leaves_them_out(box):
    search = "tune -n 20 --minimize loss --json ./f.sh x=int(1,20)"
    box.write("f.sh", "#!/bin/sh\necho val_loss=1 acc=2")
    failed = box.run(search, status=1)
    assert "names seen: val_loss, acc" in failed.err.split("error:")[1]
    count = len(json.loads(failed.out)["trials"])
    assert 5 <= count <= 8

    box.write("f.sh", "#!/bin/sh\necho loss=1")
    assert sorted(states(box.json(search))) == ["COMPLETE"] * 20 + ["FAIL"] * count


def test_a_small_search_in_which_all_fail_can_be_run_again(box):
    search = "tune -n 2 --minimize loss --json sh -c 'cat result' x=uniform(0,1)"
    assert "No such file" in box.run(search, status=1).err
    box.write("result", "loss=1")
    assert states(box.json(search)) == ["FAIL", "FAIL", "COMPLETE", "COMPLETE"]


def test_a_resume_in_a_broken_environment_does_not_use_up_the_total(box):
    search = "--minimize loss --json sh -c 'cat result' x=uniform(0,1)"
    result = box.write("result", "loss=1")
    box.run(f"tune -n 2 {search}")
    result.unlink()
    box.run(f"tune -n 30 {search}", status=1)
    box.write("result", "loss=1")
    assert states(box.json(f"tune -n 30 {search}")).count("COMPLETE") == 30


def test_quick_failures_do_not_stop_a_search_whose_slow_trial_succeeds(box):
    script = """
        echo x >> started
        [ "$INSPAN_TRIAL" = 0 ] || exit 1
        until [ $(wc -l < started) -gt 5 ]; do sleep 0.01; done; echo loss=1
    """
    result = box.json("tune -n 12 --minimize loss --json sh -c", script, "x=uniform(0,1)")
    assert states(result) == ["COMPLETE"] + ["FAIL"] * 11


def test_a_metric_regex_covers_what_is_ambiguous(box):
    command = ["sh", "-c", "echo Accuracy: 90/100 '(90.0%)'", "x=int(1,9)"]
    assert "ambiguous" in box.run("tune -n 1 --maximize accuracy", *command, status=1).err
    options = r"tune -n 1 --maximize accuracy --json --metric-regex '\((.*)%\)'"
    assert box.json(options, *command)["best"]["value"] == 90


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("--minimize a touch ran x=int(1,2)", 2, "-n"),
        ("-n 0 --minimize a touch ran x=int(1,2)", 2, "count of 1 or more"),
        ("-n 1 touch ran x=int(1,2)", 2, "--minimize METRIC or --maximize"),
        ("-n 1 --minimize a --maximize a touch ran x=int(1,2)", 2, "twice"),
        ("-n 1 --minimize -- touch ran x=int(1,2)", 2, "--minimize needs a value"),
        ("-n 1 --minimize a touch ran", 2, "no parameter"),
        ("-n 1 --minimize a touch ran --lr loguniform(0,1)", 2, "must be above 0 (got 0)"),
        ("-n 1 --minimize a touch ran x=int(1,2) --x int(1,2)", 2, 'two parameters are named "x"'),
        (
            "-n 1 --minimize a --sampler best touch ran x=int(1,2)",
            2,
            "auto, gp, tpe, random or grid",
        ),
        ("-n 1 --minimize a --sampler grid touch ran x=uniform(0,1)", 2, "continuous"),
        ("-n 1 --minimize a --seed x touch ran x=int(1,2)", 2, "--seed"),
        ("-n 1 --minimize a --parallel 0 touch ran x=int(1,2)", 2, "--parallel"),
        ("-n 1 --minimize a --metric-regex ( touch ran x=int(1,2)", 2, "not valid"),
        ("-n 1 --minimize a --storage mysql://h/d touch ran x=int(1,2)", 2, "mysql"),
        ("-n 1 --minimize a --study '' touch ran x=int(1,2)", 2, "--study"),
        ("-n 1 --minimize a --new --resume touch ran x=int(1,2)", 2, "--resume"),
        ("-n 1 --minimize a --log-file . touch ran x=int(1,2)", 1, "Is a directory"),
        ("-n 1 --minimize a -g 5 touch ran x=int(1,2)", 1, "this machine has 4"),
        ("-n 1 --minimize a no-such-program x=int(1,2)", 127, "not found"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(box, line, status, cause):
    assert cause in box.run(f"tune {line}", status=status).err
    assert not (box.folder / "ran").exists()
    assert not (box.folder / "inspan-runs").exists()


def test_a_terminal_shows_a_live_table_with_time_left(box, terminal):
    script = 'echo loss=0.25; [ "$INSPAN_TRIAL" -lt 3 ] || until [ -e go ]; do sleep 0.02; done'
    box.write("f.sh", f"#!/bin/sh\n{script}")
    terminal.type("inspan tune -n 9 --parallel 2 --minimize loss ./f.sh 'lr=uniform(0,1)'")
    screen = terminal.shows("3/9 trials, about")
    assert screen.count("running") == 2
    box.write("go", "")
    screen = terminal.shows("reproduce:")
    assert screen.count("TRIAL  STATE") == 1
    assert "[########################] 9/9 trials" in screen

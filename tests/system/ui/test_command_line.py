"""What every command has: help, hints for typos, and completion."""

import re
import shlex

import pytest

from support import ROOT

SHELLS = ["bash", pytest.param("zsh", marks=pytest.mark.zsh)]


def test_the_version_is_the_projects(box):
    version = re.search(r"inspan VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert box.run("--version").out == f"inspan {version}\n"


def test_help_and_version_are_also_words(box):
    for words, flag in (("version", "--version"), ("help", "--help"), ("help ps", "ps --help")):
        assert box.run(words).out == box.run(flag).out


def test_the_help_of_every_command_has_an_example_of_it(box):
    listed = box.run("--help").out.partition("SUBCOMMANDS:")[2].partition("Example")[0]
    names = re.findall(r"^  ([a-z]+) ", listed, re.MULTILINE)
    assert {"status", "run", "completion"} <= set(names)
    for name in names:
        assert f"inspan {name}" in box.run(f"{name} --help").out.partition("Example")[2]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("stauts", "status"),
        ("--verison", "--version"),
        ("run --detatch true", "--detach"),
        ("study show --stroage x", "--storage"),
        ("train imgaes", "images"),
        ("completion bsh", "bash"),
        ("study export --format cvs", "csv"),
        ("tune -n 1 --minimize x echo 'x=logunifrom(1,2)'", "loguniform"),
        ("tune -n 1 --minimize x --sampler tep echo 'x=int(1,2)'", "tpe"),
        ("tune -n 1 --minimize x --prune ahsa echo 'x=int(1,2)'", "asha"),
    ],
)
def test_a_typo_gets_the_word_that_was_meant(box, line, meant):
    assert f"did you mean {meant}?" in box.run(line, status=2).err


def offered(box, line):
    words = [*shlex.split(line), *[""] * line.endswith(" ")]
    return [entry.split("\t")[0] for entry in box.run("__complete", *words).out.splitlines()]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("st", ["status", "stop", "study"]),
        ("run -g 2 --sin", ["--single"]),
        ("run --time_limit 1h --sin", ["--single"]),
        ("tune --prune ", ["asha", "auto", "median", "none"]),
        ("tune --prune=m", ["median"]),
        ("study --top 3 ex", ["export"]),
        ("study show ", []),
        ("train -g 2 ", ["images", "squad"]),
        ("run train.py --sin", []),
        ("run -- --sin", []),
        ("tune --storage ", []),
        ("nothing --", []),
    ],
)
def test_completion_knows_where_it_is(box, line, expected):
    assert offered(box, line) == expected
    assert not (box.folder / "inspan-runs").exists()


@pytest.mark.peer
def test_a_recipes_options_complete_beside_those_for_devices(box):
    assert offered(box, "train squad --d") == ["--detach", "--devices", "--doc-stride", "--dropout"]


@pytest.mark.peer
@pytest.mark.parametrize("start", ["train", "train -g 1 --", "train --time_limit=1h"])
def test_help_after_a_recipe_is_the_recipes(box, start):
    assert "--doc-stride" in box.run(f"{start} squad --cpu --help").out


def test_a_command_may_have_the_name_of_one_of_ours(box):
    box.write("top", '#!/bin/sh\necho "$@"')
    path = {"PATH": f"{box.folder}:{box.env['PATH']}"}
    assert box.run("run --max_wait 9s -g1 top --cpu -- a_b", env=path).out == "--cpu -- a_b\n"


def test_only_jobs_that_a_command_can_take_are_offered(box, gpus):
    box.run("run true")
    box.hold()
    assert (offered(box, "logs "), offered(box, "stop ")) == (["1", "2"], ["2"])


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes_and_a_studys_name_stays_text(box, terminal, shell):
    name = "a: b's $(touch ran) *"
    box.run("tune -n 1 --minimize x --storage sqlite:///s.db --study", name, "echo", "x=int(7,8)")
    box.write("my_script.py", "print('the script ran')")
    terminal.type("exec zsh -f" if shell == "zsh" else ":")
    terminal.type(f'HOME=$PWD; eval "$(inspan completion {shell})"; echo loaded$((1+1))')
    terminal.shows("loaded2")
    terminal.press(*"inspan stu\tbe\t--storage sqlite:///s.db a\t", "Enter")
    terminal.shows("inspan run -g 1 -- echo x=")
    terminal.press(*"inspan study export --storage s.db --format=j\t", "Enter")
    terminal.shows('"curve"')
    terminal.press(*"inspan run --sing\tmy_s\t", "Enter")
    terminal.shows("the script ran")
    assert not (box.folder / "ran").exists()


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(("name", "typed"), [("my study", '"my s'), ("lr=1:a", "lr=1:")])
def test_a_name_completes_after_a_quote_or_a_word_break(box, terminal, shell, name, typed):
    box.run("tune -n 1 --minimize x --study", name, "echo", "x=int(7,8)")
    terminal.type("exec zsh -f" if shell == "zsh" else ":")
    terminal.type(f'HOME=$PWD; eval "$(inspan completion {shell})"; echo loaded$((1+1))')
    terminal.shows("loaded2")
    terminal.press(*f"inspan study best {typed}\t", "Enter")
    terminal.shows("inspan run -g 1 -- echo x=")

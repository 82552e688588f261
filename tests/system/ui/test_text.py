"""What users type stays text, wherever it is stored, printed or made into a name."""

import csv
import io
import json
import re

import optuna
import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

TEXTS = {
    "shell": "$(touch ran) `touch ran`; it's * ~ !! \\n  {a,b}",
    "sql": "x'); DROP TABLE trials; -- %s ? $1",
    "html": "</style></title><script>alert(1)</script>&amp;",
    "csv": '=cmd|"/c",2',
    "path": "../../escaped/..",
    "terminal": "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202ea\tb\nc",
    "format": "{0} {} %n 한국어 😀",
}
SCRIPT = """
    #!/bin/sh
    printf '%s\\0' "$@" >> arguments
    echo loss=1
"""


def is_harmless(shown):
    return not set(shown) & set("\x1b\x07\x9b\r\u202e")


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_as_a_studys_name_an_argument_and_a_parameters_value(box, text):
    work = box.folder / "a/b"
    work.mkdir(parents=True)
    script = box.write("f.sh", SCRIPT)
    box.write("space.json", json.dumps({"p": {"values": [text]}}, ensure_ascii=True))
    options = "tune -n 1 --minimize loss --log-file log --space ../../space.json --study"
    name = text if is_harmless(text) else "s"
    shown = [box.run(options, name, script, text, cwd=work)]
    for line in ("study list", "study show", "study best", "ps --all", "logs 1"):
        shown.append(box.run(line, cwd=work))
    assert is_harmless("".join(one.out + one.err for one in shown) + (work / "log").read_text())

    study = optuna.load_study(study_name=name, storage=f"sqlite:///{work}/inspan-runs/studies.db")
    assert study.best_params == {"p": text}
    command = re.search("^reproduce: +(.*)", shown[0].out, re.MULTILINE)[1]
    box.spawn(["bash", "-c", command], cwd=work).wait()
    assert (work / "arguments").read_bytes().decode() == f"{text}\0--p={text}\0" * 2

    header, row = csv.reader(io.StringIO(box.run("study export", cwd=work).out))
    assert len(row) == len(header)
    assert not any(cell.startswith(("=", "\t", "\r")) for cell in row)
    assert is_harmless(box.run("study report", cwd=work).err)
    (page,) = work.glob("*.html")
    assert page.read_text().count("<script") == 1
    assert list(work.glob("inspan-runs/*/trial-0/rank0.log"))
    assert not [*box.folder.rglob("ran"), *box.folder.rglob("escaped")]


def test_as_a_jobs_command_folder_and_last_words(box):
    text = TEXTS["terminal"]
    (box.folder / text).mkdir()
    script = 'until [ -e ../go ]; do sleep 0.02; done; printf "Error: %s" "$0" >&2; exit 3'
    job = box.start("run -g 4 --single sh -c", script, text, cwd=box.folder / text)
    wait_until(lambda: "free" not in box.states())
    shown = [box.run(line) for line in ("status", "ps", "why 1 --seconds 0.2")]
    shown += [box.run("run --max-wait 0 true", status=125), box.run("run", text, status=127)]
    shown += [box.run("", text, status=2), box.run("run --max-wait", text, "true", status=2)]
    shown.append(box.run("tune -n 1 --minimize x --study", text, "echo", "x=int(1,2)", status=2))
    box.write("go", "")
    summary = job.wait(3).err.partition("error: ")[2]
    assert "status 3" in summary
    assert is_harmless(summary + "".join(one.out + one.err for one in shown))

"""For the tests that put `inspan tune` in front of a whole search script."""

import re
import shutil
import signal

from support import ROOT, wait_until


def copy_scripts(box, tool):
    shutil.copytree(ROOT / "tests/system/scripts" / tool, box.folder, dirs_exist_ok=True)


def printed(job, label):
    """What the script has printed after that label, and not Inspan."""
    return re.findall(rf"^{label}: (.*)", job.out, re.MULTILINE)[-1]


def stored(box):
    return box.json("study export --json")["trials"]


def kill_when_paused(box, line, **options):
    """The script writes the file "paused" in a trial if PAUSE is set, and then sleeps."""
    job = box.start(line, env={"PAUSE": "1"}, **options)
    wait_until(lambda: (box.folder / "paused").exists() or job.process.poll() is not None)
    assert job.process.poll() is None, job.err
    job.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())

"""What others leave in the shared folder does no harm."""

import fcntl
import json
import os
import time

import pytest

from gpus import gpu

pytestmark = pytest.mark.usefixtures("gpus")

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e"


def record(**changes):
    """Valid both as a lease of GPU 0 and as a ticket."""
    fields = {"version": 1, "pid": 1, "start_ticks": 0, "since": time.time(), "command": "train"}
    demand = {"count": 1, "min_memory": 0, "allow_busy": False, "devices": [gpu(0)["uuid"]]}
    return json.dumps(fields | demand | changes).encode()


def make_huge(path):
    path.touch()
    os.truncate(path, 1 << 40)


LITTER = {
    "link": lambda path: path.symlink_to("../precious"),
    "dangling link": lambda path: path.symlink_to("../elsewhere"),
    "link to a device": lambda path: path.symlink_to("/dev/zero"),
    "fifo": os.mkfifo,
    "folder": lambda path: path.mkdir(),
    "huge": make_huge,
    "garbage": lambda path: path.write_bytes(bytes(range(256))),
    "deep": lambda path: path.write_bytes(b"[" * 60_000),
    "wrong types": lambda path: path.write_bytes(record(pid="1", devices=3, command=[])),
    "wild numbers": lambda path: path.write_bytes(record(since=1e308, count=2**63, pid=2**40)),
    "escapes": lambda path: path.write_bytes(record(command=ESCAPES)),
}


@pytest.mark.parametrize("locked", [False, True])
@pytest.mark.parametrize("kind", LITTER)
def test_litter_causes_no_crash_hang_write_elsewhere_or_garbled_screen(box, kind, locked):
    box.leases.mkdir()
    precious = box.write("precious", "kept")
    names = [f"{gpu(0)['uuid']}.lock", "lease-a", "lease-a.d", "wait-b", f"wait-{ESCAPES}"]
    held = []
    for path in (box.leases / name for name in names):
        LITTER[kind](path)
        if locked and not path.is_symlink():
            held.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            fcntl.flock(held[-1], fcntl.LOCK_EX)

    commands = [
        box.run("status"),
        box.run("run -g 3 --single true"),
        box.run("run -g 4 --single --max-wait 0 true", status=None),
    ]
    assert commands[-1].process.returncode in (0, 125)
    assert box.states()[1:] == ["free"] * 3
    shown = "".join(command.out + command.err for command in commands)
    assert not set(shown) & set("\x1b\x07\x9b\r\u202e")
    assert (precious.read_text(), (box.folder / "elsewhere").exists()) == ("kept", False)
    for fd in held:
        os.close(fd)

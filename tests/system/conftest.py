import os
import shutil

import pytest

from benchmarks.server import shared_server

pytest.register_assert_rewrite("support")

from support import BUILD, Sandbox, Terminal  # noqa: E402


def unmet_needs():
    """The markers whose tests cannot run here, each with why."""
    needs = {}
    if os.geteuid() != 0:
        needs["root"] = "The tests that act as several users run only as root."
    if not shutil.which("chromium"):
        needs["browser"] = "The test that draws the report runs only with chromium on PATH."
    if not shutil.which("zsh"):
        needs["zsh"] = "The tests of completion in zsh run only with zsh on PATH."
    if not shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin"):
        needs["sshd"] = "The tests of status --hosts run only with sshd installed."
    return needs


def pytest_collection_modifyitems(items):
    unmet = unmet_needs()
    items[:] = [item for item in items if not any(map(item.get_closest_marker, unmet))]


def pytest_terminal_summary(terminalreporter):
    for reason in unmet_needs().values():
        terminalreporter.write_line(reason)


@pytest.fixture
def box(tmp_path):
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()


@pytest.fixture
def gpus(box):
    """Four stand-in GPUs."""
    return box.use_gpus(4)


@pytest.fixture
def server():
    """Two stand-in GPUs that several users share."""
    with shared_server(BUILD, gpus=2) as shared:
        yield shared


@pytest.fixture
def terminal(box, gpus):
    session = Terminal(box)
    yield session
    session.close()

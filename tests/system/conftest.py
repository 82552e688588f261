import os
import shutil

import pytest

pytest.register_assert_rewrite("support")

from support import Sandbox, Terminal  # noqa: E402


def unmet_needs():
    """The markers whose tests cannot run here, each with why."""
    needs = {}
    if os.geteuid() != 0:
        needs["root"] = "The tests that act as several users run only as root."
    if not shutil.which("chromium"):
        needs["browser"] = "The test that draws the report runs only with chromium on PATH."
    if not shutil.which("zsh"):
        needs["zsh"] = "The tests of completion in zsh run only with zsh on PATH."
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
def terminal(box, gpus):
    session = Terminal(box)
    yield session
    session.close()

import os

import pytest

pytest.register_assert_rewrite("support")

from support import Sandbox, Terminal  # noqa: E402


def pytest_collection_modifyitems(items):
    if os.geteuid() != 0:
        items[:] = [item for item in items if not item.get_closest_marker("root")]


def pytest_terminal_summary(terminalreporter):
    if os.geteuid() != 0:
        terminalreporter.write_line("The tests that act as several users run only as root.")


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

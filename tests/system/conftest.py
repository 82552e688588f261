import pytest

pytest.register_assert_rewrite("support")

from support import Sandbox, Terminal  # noqa: E402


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

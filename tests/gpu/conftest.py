"""The checks on a machine's own driver and GPUs. The folder from ./dev gpu-check runs them.

They may use only PyTorch, pytest, Pillow and psutil. With no GPU, they rehearse on CPUs.
"""

import os

import pytest

pytest.register_assert_rewrite("support", "machine")

from machine import Machine  # noqa: E402


@pytest.fixture
def box(tmp_path):
    sandbox = Machine(tmp_path, int(os.environ["CHECK_GPUS"]))
    yield sandbox
    sandbox.close()

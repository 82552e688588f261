"""Runs the hooks that lie beside this file, and then the user's own sitecustomize.

Inspan puts the folder on PYTHONPATH, so the hooks run in whatever Python 3 a job uses, and at the
start of each of its processes. They import little for that reason.
"""

import os
import sys

_HERE = os.path.dirname(__file__)


def _run_the_users_own() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


try:
    for _file in sorted(os.listdir(_HERE)):
        if _file.startswith("_inspan_") and _file.endswith(".py"):
            __import__(_file[:-3])
finally:
    _run_the_users_own()

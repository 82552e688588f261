"""One trial of a script's search, in a fork or at the end of a replay."""

from __future__ import annotations

import hashlib
import json
import os
import random
import sys
from typing import Any, NoReturn

from inspan import _calling
from inspan._scripts import environment
from inspan._scripts.script import SEARCH_VARIABLE, current, trial_number
from inspan._scripts.search import Search
from inspan._warm import ending


def random_states() -> dict[str, bytes]:
    """Of the global generators. Where the script has seeded one, it is the same in every run."""
    states = {"random": repr(random.getstate()).encode()}
    if numpy_random := sys.modules.get("numpy.random"):
        states["numpy"] = repr(numpy_random.get_state(legacy=False)["state"]).encode()
    if torch := sys.modules.get("torch"):
        states["torch"] = bytes(torch.get_rng_state().tolist())
    return states


def _seed(states: dict[str, bytes]) -> None:
    """Trials differ, as they would one after the other, and each can be reproduced."""
    seeds = {
        name: int(hashlib.sha256(b"%d %s" % (trial_number(), state)).hexdigest()[:8], 16)
        for name, state in states.items()
    }
    random.seed(seeds["random"])
    if "numpy" in seeds:
        sys.modules["numpy.random"].seed(seeds["numpy"])
    if "torch" in seeds:
        torch = sys.modules["torch"]
        torch.default_generator.manual_seed(seeds["torch"])
        if torch.version.cuda:
            torch.cuda.manual_seed_all(seeds["torch"])


def run(search: Search, values: dict[str, Any], states: dict[str, bytes]) -> None:
    current.is_trial = True
    own = {"values": values, "local_rank": os.environ.get("LOCAL_RANK", "0")}
    os.environ[SEARCH_VARIABLE] = json.dumps(json.loads(os.environ[SEARCH_VARIABLE]) | own)
    environment.fix_devices()
    _seed(states)
    _calling.run_trial(lambda: search.run_trial(values))


def run_and_exit(search: Search, values: dict[str, Any]) -> NoReturn:
    """What the script does after its search, also in a `finally`, is the host's business."""
    ending.run_and_exit(lambda: run(search, values, random_states()), releases_main=False)

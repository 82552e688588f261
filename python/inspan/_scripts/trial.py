"""One trial of a script's search, in a fork or at the end of a replay."""

from __future__ import annotations

import hashlib
import json
import os
import random
import sys
from typing import Any, NoReturn

from inspan import _calling, _channel
from inspan._scripts import environment, side_effects
from inspan._scripts.script import SEARCH_VARIABLE, current, trial_number
from inspan._scripts.search import Search
from inspan._warm import ending

# So many of the first trials look for changes that the script will not see.
_WATCHED_TRIALS = 2


def random_states() -> dict[str, bytes]:
    """Of the global generators. Where the script has seeded one, it is the same in every run."""
    states = {"random": repr(random.getstate()).encode()}
    if numpy_random := sys.modules.get("numpy.random"):
        states["numpy"] = repr(numpy_random.get_state(legacy=False)["state"]).encode()
    if torch := sys.modules.get("torch"):
        states["torch"] = bytes(torch.get_rng_state().tolist())
    return states


def _reseed(generator: Any) -> None:
    """From its own state, as the global ones are."""
    if hasattr(generator, "manual_seed"):
        generator.manual_seed(_seed_from(bytes(generator.get_state().tolist())))
    elif hasattr(generator, "bit_generator"):
        bits = generator.bit_generator
        bits.state = type(bits)(_seed_from(generator.bytes(16))).state
    else:
        generator.seed(_seed_from(repr(generator.random()).encode()))


def _seed_from(state: bytes) -> int:
    return int(hashlib.sha256(b"%d %s" % (trial_number(), state)).hexdigest()[:8], 16)


def _seed(states: dict[str, bytes]) -> None:
    """Trials differ, as they would one after the other, and each can be reproduced."""
    seeds = {name: _seed_from(state) for name, state in states.items()}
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
    for generator in search.inputs.generators:
        _reseed(generator)
    is_watched = search.remedy and trial_number() < _WATCHED_TRIALS and _channel.is_in_search()
    before = search.read_inputs().hashes if is_watched else {}
    _calling.run_trial(lambda: search.run_trial(values))
    changed = search.read_inputs().differences(before) if is_watched else []
    told = side_effects.foreseen(search.function) if changed else []
    # An attribute of a method's own object goes by another name here.
    if (changed := [name for name in changed if name not in told]) and "." not in "".join(told):
        _channel.tell("warning", text=side_effects.warning(changed, search.remedy))


def run_and_exit(search: Search, values: dict[str, Any]) -> NoReturn:
    """What the script does after its search, also in a `finally`, is the host's business."""
    ending.run_and_exit(lambda: run(search, values, random_states()), releases_main=False)

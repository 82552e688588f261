"""Stands in for what a search script asks of Ray's cluster, since none starts."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, NamedTuple

from inspan._scripts import dispatch
from inspan._scripts.script import Role, current, note, refuse

_objects: list[Any] = []
_has_started = False
# Arguments of ray.init that would have changed what trials see or where they run.
_NOTED = ("address", "num_cpus", "num_gpus", "resources")


class _Context(NamedTuple):
    dashboard_url: str = ""

    def __enter__(self) -> _Context:
        return self

    def __exit__(self, *_error: object) -> None:
        pass


def _is_initialized() -> bool:
    """Ray's own code would go on to ask the cluster."""
    caller = sys._getframe(1).f_globals.get("__name__", "")
    return _has_started and caller.partition(".")[0] != "ray"


def _shut_down(*_arguments: Any, **_options: Any) -> None:
    global _has_started
    _has_started = False


def _init(address: Any = None, **options: Any) -> _Context:
    global _has_started
    _has_started = True
    runtime = dict(options.pop("runtime_env", None) or {})
    os.environ.update(runtime.pop("env_vars", {}))
    given = options | {"address": address}
    unused = [name for name in _NOTED if given.get(name) is not None]
    unused += [f"runtime_env's {name}" for name in runtime]
    if unused and current.role is Role.HOST and dispatch.is_taking():
        note(f"no Ray cluster starts, so ray.init does not use {', '.join(unused)}")
    return _Context()


class _Stored:
    """What `ray.put` returns. A trial has the script's objects, so their place is enough."""

    def __init__(self, value: Any) -> None:
        self.place = len(_objects)
        _objects.append(value)


def get(wanted: Any, **_options: Any) -> Any:
    if isinstance(wanted, list):
        return [get(each) for each in wanted]
    return resolved(wanted)


def resolved(value: Any) -> Any:
    return _objects[value.place] if isinstance(value, _Stored) else value


def _gpu_ids() -> list[int]:
    torch = sys.modules.get("torch")
    return list(range(torch.cuda.device_count() if torch else 0))


def _resources() -> dict[str, float]:
    gpus = {"GPU": float(len(_gpu_ids()))} if _gpu_ids() else {}
    return {"CPU": float(len(os.sched_getaffinity(0))), **gpus}


def _refuse_remote(*_arguments: Any, **_options: Any) -> None:
    refuse("Ray's tasks and actors (ray.remote) need a cluster, and inspan tune starts none")


def adapt(ray: Any) -> None:
    if not hasattr(ray, "init"):
        return
    if current.role in (Role.LOAD, Role.PLAIN):
        init = ray.init

        @functools.wraps(init)
        def init_after_loading(*arguments: Any, **options: Any) -> Any:
            return (_init if dispatch.is_taking() else init)(*arguments, **options)

        ray.init = init_after_loading
        return
    ray.init, ray.shutdown, ray.is_initialized = _init, _shut_down, _is_initialized
    ray.put, ray.get, ray.get_gpu_ids = (lambda value, **_: _Stored(value)), get, _gpu_ids
    ray.cluster_resources = ray.available_resources = _resources
    ray.util.get_node_ip_address = lambda *_arguments: "127.0.0.1"
    ray.remote_function.RemoteFunction._remote = ray.actor.ActorClass._remote = _refuse_remote

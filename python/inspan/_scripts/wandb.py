"""Weights & Biases: `wandb.sweep` and `wandb.agent`, with no server between them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from inspan import _channel
from inspan._scripts import dispatch
from inspan._scripts.script import current, refuse
from inspan._scripts.search import Search


class _Sweep:
    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self.study: str | None = None
        self.first_search = 0
        self.runs = 0  # that its agents have asked for


_sweeps: dict[str, _Sweep] = {}


class WandbSearch(Search):
    tool = "wandb"
    is_endless = True
    remedy = "log them, or write a file"

    def __init__(self, sweep: _Sweep, function: Callable[[], Any], count: int | None) -> None:
        super().__init__(function)
        self._sweep, self._count = sweep, count

    def host(self, number: int) -> None:
        self.continues = self._sweep.first_search = self._sweep.first_search or number
        super().host(number)

    def plan(self) -> None:
        sweep = self._sweep
        config = {k: v for k, v in sweep.config.items() if k not in ("program", "command")}
        self.sweep = _channel.plain(config)
        # Each agent goes on where the last one has stopped.
        sweep.runs += self._count or 0
        if self._count:
            self.options["trials"] = min(sweep.runs, config.get("run_cap") or sweep.runs)
        if sweep.study:
            self.options |= {"study": sweep.study, "resume": True}
        else:
            self.notes.append(
                "W&B's server does not hear of the sweep; its runs form a group there"
            )

    def command_options(self) -> dict[str, Any]:
        options = super().command_options()
        if self._sweep.study:
            options |= {"new": None, "resume": True}
        return options

    def close(self) -> None:
        self._sweep.study = self.study_name

    def run_trial(self, values: dict[str, Any]) -> Any:
        import wandb

        if _channel.is_in_search():
            os.environ.setdefault("WANDB_RUN_GROUP", _channel.ask("about")["study"])
        try:
            self.function()
        except BaseException:
            wandb.finish(exit_code=1)
            raise
        wandb.finish()
        return None if current.goal() or self._sweep.config.get("metric") else 0


def _set_place(entity: str | None, project: str | None) -> None:
    os.environ.update(
        {k: v for k, v in (("WANDB_ENTITY", entity), ("WANDB_PROJECT", project)) if v}
    )


def _keep_sweep(sweep: Any, entity: Any = None, project: Any = None, prior_runs: Any = None) -> str:
    config = dict(sweep() if callable(sweep) else sweep)
    if prior_runs:
        refuse("prior_runs are on W&B's server, which inspan tune does not ask")
    _set_place(entity or config.get("entity"), project or config.get("project"))
    name = f"inspan{len(_sweeps) + 1}"
    _sweeps[name] = _Sweep(config)
    return name


def _run_sweep(
    sweep_id: str,
    function: Any = None,
    entity: Any = None,
    project: Any = None,
    count: int | None = None,
    **options: Any,
) -> None:
    sweep = _sweeps.get(sweep_id.rpartition("/")[2])
    if sweep is None:
        refuse(
            f"the sweep {sweep_id} is on W&B's server, which inspan tune does not ask\n"
            "make it with wandb.sweep in the script, or save its YAML and run: inspan tune FILE"
        )
    if function is None:
        refuse(
            "wandb.agent has no function; for a sweep with a program, run: inspan tune FILE.yaml"
        )
    _set_place(entity, project)
    search = WandbSearch(sweep, function, count)
    search.notes += [
        f"wandb.agent's {name} is not used" for name, given in options.items() if given
    ]
    dispatch.run(search)


def adapt(wandb: Any) -> None:
    def replace(name: str, ours: Callable[..., Any]) -> None:
        theirs = getattr(wandb, name)

        @functools.wraps(theirs)
        def either(*arguments: Any, **options: Any) -> Any:
            return (ours if dispatch.is_taking() else theirs)(*arguments, **options)

        setattr(wandb, name, either)

    # Scripts have stand-ins of their own under this name.
    if hasattr(wandb, "sdk"):
        replace("sweep", _keep_sweep)
        replace("agent", _run_sweep)

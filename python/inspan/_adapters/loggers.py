"""Passes on to the search the numbers that a script hands to its logger."""

from __future__ import annotations

import contextlib
import functools
import numbers
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from inspan import _channel
from inspan._adapters.wrapping import listen


def _number(value: Any) -> float | None:
    """Tensors and arrays of one element are numbers too."""
    if hasattr(value, "item") and all(size == 1 for size in getattr(value, "shape", ())):
        value = value.item()
    return float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else None


def _numbers(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}.")
            continue
        number = None
        # As for a pandas table, whose item() is something else.
        with contextlib.suppress(Exception):
            number = _number(value)
        if number is not None:
            yield f"{prefix}{name}", number


def _send(
    logger: str, values: Mapping[Any, Any], step: Any, count: int | None = None, place: str = ""
) -> None:
    """Without a `step`, one among the values counts, then an epoch, then the logger's `count`."""
    found = dict(_numbers(values))
    if not found:
        return
    steps = (_number(step), found.get("step"), found.get("global_step"))
    step = next((each for each in steps if each is not None), None)
    epoch = found.get("epoch")
    if step is None and epoch is None:
        step = count
    _channel.tell("logged", logger=logger, values=found, step=step, epoch=epoch, place=place)


def adapt_wandb(wandb: Any) -> None:
    # Scripts have stand-ins of their own under this name.
    if not hasattr(wandb, "sdk"):
        return
    rows = 0

    def on_log(data: Any, step: Any = None, commit: Any = None) -> None:
        nonlocal rows
        _send("wandb", data, step, count=rows)
        rows += bool(step is None and commit is None) or bool(commit)

    def heard(log: Any, first: int) -> Any:
        @functools.wraps(log)
        def log_and_tell(*arguments: Any, **options: Any) -> Any:
            result = log(*arguments, **options)
            with contextlib.suppress(Exception):
                if _channel.is_in_search() and _channel.rank() == 0:
                    options.pop("sync", None)
                    on_log(*arguments[first:][:3], **options)
            return result

        return log_and_tell

    # A run with WANDB_MODE=disabled has a log() of its own, in its class or, earlier, in itself.
    run_class = wandb.sdk.wandb_run.Run
    for kind in (run_class, *run_class.__subclasses__()):
        if "log" in vars(kind):
            kind.log = heard(kind.log, 1)
    init = wandb.init

    @functools.wraps(init)
    def init_and_listen(*arguments: Any, **options: Any) -> Any:
        run = init(*arguments, **options)
        if "log" in getattr(run, "__dict__", ()) and not hasattr(run.log, "__wrapped__"):
            run.log = wandb.log = heard(run.log, 0)
        return run

    wandb.init = init_and_listen

    def on_summary(_summary: Any, values: Any) -> None:
        # To a sweep, that is the run's last word.
        _send("wandb", values, None, count=rows)

    summary_class = wandb.sdk.wandb_summary.SummaryDict
    listen(summary_class, "update", on_summary)
    listen(summary_class, "__setitem__", lambda own, key, value: on_summary(own, {key: value}))


def adapt_summary_writer(module: Any) -> None:
    """PyTorch's, and tensorboardX's."""

    folders: set[Path] = set()

    def folder_of(writer: Any) -> Path:
        return Path(getattr(writer, "log_dir", "") or vars(writer).get("logdir", ""))

    def on_scalar(writer: Any, tag: str, value: Any, step: Any) -> None:
        folder = folder_of(writer)
        is_one_of_several = len(folders) > 1 and folder in folders
        _send("tensorboard", {tag: value}, step, place=folder.name if is_one_of_several else "")

    def on_new_writer(writer: Any) -> None:
        # add_hparams makes a writer of its own, for the same run.
        if not any(frame.name == "add_hparams" for frame in traceback.extract_stack(limit=6)):
            folders.add(folder_of(writer))

    def on_scalars(_writer: Any, tag: str, values: Mapping[str, Any], step: Any) -> None:
        _send("tensorboard", {f"{tag}/{name}": value for name, value in values.items()}, step)

    listen(module.SummaryWriter, "__init__", on_new_writer)
    listen(module.SummaryWriter, "add_scalar", on_scalar)
    listen(module.SummaryWriter, "add_scalars", on_scalars)


def adapt_plain_writer(module: Any) -> None:
    """TensorBoard's own, which needs no framework."""
    listen(
        module.Writer, "add_scalar", lambda _, tag, v, step: _send("tensorboard", {tag: v}, step)
    )


def adapt_mlflow(module: Any) -> None:
    # By now, a step that was not given has become 0.
    def on_metric(_client: Any, _run: str, key: str, value: Any, _time: Any, step: Any) -> None:
        _send("mlflow", {key: value}, step or None)

    def on_batch(_client: Any, _run: str, metrics: Any) -> None:
        by_step: dict[int, dict[str, Any]] = {}
        for metric in metrics:
            by_step.setdefault(metric.step or 0, {})[metric.key] = metric.value
        for step in sorted(by_step):
            _send("mlflow", by_step[step], step or None)

    listen(module.MlflowClient, "log_metric", on_metric)
    listen(module.MlflowClient, "log_batch", on_batch)


def adapt_ray(tune: Any) -> None:
    listen(tune, "report", lambda metrics: _send("ray", metrics, None))


def adapt_lightning(module: Any) -> None:
    """Where `self.log` arrives, before any logger or progress bar has picked from it."""

    before_testing: set[str] = set()

    def send(connector: Any, values: Mapping[str, Any]) -> None:
        trainer = connector.trainer
        if trainer.sanity_checking:
            return
        if trainer.testing:
            # A test step often calls the validation step, and so logs under its names.
            values = {name: each for name, each in values.items() if name not in before_testing}
        else:
            before_testing.update(values)
        _send("lightning", values, trainer.global_step)

    def on_epoch_end(connector: Any) -> None:
        # What is logged only on steps reaches no logger in an epoch of few steps.
        trainer = connector.trainer
        on_steps = trainer._results.metrics(True)["callback"] if trainer.training else {}
        send(connector, {**on_steps, **connector.metrics["callback"]})

    connector_class = getattr(module, "_LoggerConnector", None) or module.LoggerConnector
    listen(connector_class, "on_epoch_end", on_epoch_end)
    listen(connector_class, "log_metrics", send)

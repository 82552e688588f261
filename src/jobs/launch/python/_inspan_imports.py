"""In a trial, hands certain libraries to the inspan package as soon as the script imports them.

A script that imports none of them never loads the package.
"""

import os

from _inspan_importing import when_imported

_CONNECTOR = ".trainer.connectors.logger_connector.logger_connector"

for _library, _file, _function in (
    ("hydra._internal.config_loader_impl", "hydra", "give_trial_folder"),
    ("hydra.core.utils", "hydra", "follow_jobs"),
    ("lightning.pytorch" + _CONNECTOR, "loggers", "adapt_lightning"),
    ("mlflow.tracking.client", "loggers", "adapt_mlflow"),
    ("pytorch_lightning" + _CONNECTOR, "loggers", "adapt_lightning"),
    ("ray.tune", "loggers", "adapt_ray"),
    ("tensorboard.summary._writer", "loggers", "adapt_plain_writer"),
    ("tensorboardX.writer", "loggers", "adapt_summary_writer"),
    ("torch.utils.tensorboard.writer", "loggers", "adapt_summary_writer"),
    ("wandb", "loggers", "adapt_wandb"),
):
    when_imported(_library, "inspan._adapters." + _file, _function)

if '"values"' in os.environ.get("INSPAN_SEARCH", ""):
    __import__("inspan._scripts.running", fromlist=["join_trial"]).join_trial()

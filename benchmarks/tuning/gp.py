"""The tables of `quality` beside Optuna's GPSampler, which is slow and so gets fewer seeds."""

from importlib.metadata import version

from benchmarks.report import Settings
from benchmarks.tuning import searchers
from benchmarks.tuning.scoring import compare_scores
from benchmarks.tuning.tables import load_tables


def run(settings: Settings) -> None:
    tables = load_tables(settings)
    contenders = {
        "Inspan auto": searchers.inspan("auto"),
        f"Optuna {version('optuna')} GPSampler": searchers.optuna("GPSampler"),
    }
    compare_scores("One worker", contenders, lambda _: tables, settings.few_seeds)

"""The rank of the best configuration found in tables of real runs. Lower is better."""

from importlib.metadata import version

from benchmarks.report import Settings
from benchmarks.tuning import searchers
from benchmarks.tuning.scoring import auto_and_tpe, compare_scores
from benchmarks.tuning.tables import load_tables


def run(settings: Settings) -> None:
    tables = load_tables(settings)
    contenders = auto_and_tpe() | {
        "Inspan tpe": searchers.inspan("tpe"),
        f"Hyperopt {version('hyperopt')} TPE": searchers.hyperopt,
        "Random": searchers.inspan("random"),
    }
    compare_scores("One worker", contenders, lambda _: tables, settings.seeds)
    compare_scores("8 in flight", auto_and_tpe(), lambda _: tables, settings.seeds, in_flight=8)

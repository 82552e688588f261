"""Report metrics to an Inspan search, and start one from Python."""

from inspan._arguments import SearchError
from inspan._report import report
from inspan._search import Search, TrialResult, tune
from inspan._trial import Trial, TrialPruned

__all__ = ["Search", "SearchError", "Trial", "TrialPruned", "TrialResult", "report", "tune"]

"""Report metrics to an Inspan search, and start one from Python."""

from inspan._report import report
from inspan._search import Search, SearchError, TrialResult, tune
from inspan._trial import Trial, TrialPruned

__all__ = ["Search", "SearchError", "Trial", "TrialPruned", "TrialResult", "report", "tune"]

"""Report metrics to an Inspan search, start one from Python, and load images quickly."""

from typing import TYPE_CHECKING

from inspan._arguments import SearchError
from inspan._report import report
from inspan._search import Search, TrialResult, tune
from inspan._trial import Trial, TrialPruned

if TYPE_CHECKING:
    from inspan._images.library import ImageError
    from inspan._images.loader import ImageLoader

__all__ = [
    "ImageError",
    "ImageLoader",
    "Search",
    "SearchError",
    "Trial",
    "TrialPruned",
    "TrialResult",
    "report",
    "tune",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Every trial imports this package, and most need no loader."""
        if name not in ("ImageError", "ImageLoader"):
            raise AttributeError(f"module 'inspan' has no attribute {name!r}")
        from inspan._images import library, loader

        return loader.ImageLoader if name == "ImageLoader" else library.ImageError

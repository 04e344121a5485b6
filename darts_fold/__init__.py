"""FOLD and both CyFAs as Darts anomaly scorers."""

try:
    import darts  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "darts_fold needs Darts, which comes with the extra pyod-fold[darts]. In a clone of "
        'pyod-fold, run: pip install ".[darts]"',
        name="darts",
    ) from error

from .scorers import CyFAScorer, FOLDScorer, SpectralCyFAScorer

__all__ = ["CyFAScorer", "FOLDScorer", "SpectralCyFAScorer"]

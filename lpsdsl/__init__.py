"""Write an energy-based model in a few lines, and fit it without a partition function."""

from lpsdsl.errors import DataError, FitError, LpsdslError, LpsdslWarning, ModelError

__all__ = ["DataError", "FitError", "LpsdslError", "LpsdslWarning", "ModelError"]

"""Write an energy-based model in a few lines, and fit it without a partition function."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lpsdsl.errors import DataError, FitError, LpsdslError, LpsdslWarning, ModelError
from lpsdsl.version import __version__ as __version__

if TYPE_CHECKING:
    from lpsdsl.api.functions import (
        Distribution,
        Fit,
        Model,
        compare,
        compile_model,
        contrast,
        load_fit,
        plot,
        starter_model,
    )

__all__ = [
    "DataError",
    "Distribution",
    "Fit",
    "FitError",
    "LpsdslError",
    "LpsdslWarning",
    "Model",
    "ModelError",
    "compare",
    "compile_model",
    "contrast",
    "load_fit",
    "plot",
    "starter_model",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `lpsdsl --help` does not wait for the compiler.
    if name in __all__:
        return getattr(import_module("lpsdsl.api.functions"), name)
    raise AttributeError(f"module 'lpsdsl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

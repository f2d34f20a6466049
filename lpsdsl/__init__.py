"""Write an energy-based model in a few lines, and fit it without a partition function."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lpsdsl.errors import DataError, FitError, LpsdslError, LpsdslWarning, ModelError
from lpsdsl.version import __version__ as __version__

if TYPE_CHECKING:
    from lpsdsl.api.comparing import compare
    from lpsdsl.api.compiling import compile_model, load_fit, starter_model
    from lpsdsl.api.contrasting import contrast
    from lpsdsl.api.model import Distribution, Fit, Model
    from lpsdsl.api.plotting import plot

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

_HOMES = {
    "compare": "comparing",
    "compile_model": "compiling",
    "contrast": "contrasting",
    "load_fit": "compiling",
    "starter_model": "compiling",
    "plot": "plotting",
    "Distribution": "model",
    "Fit": "model",
    "Model": "model",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `lpsdsl --help` does not wait for the compiler.
    if name in _HOMES:
        return getattr(import_module(f"lpsdsl.api.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'lpsdsl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

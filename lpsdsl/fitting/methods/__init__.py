"""One file per method, which declares all that the rest of the package knows of it: see `estimation.Method`.

Each names its class `METHOD`, and loads on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lpsdsl.fitting.estimation import Method
    from lpsdsl.fitting.options import FitOptions


def method_class(name: str) -> type[Method]:
    return import_module(f"{__name__}.{name}").METHOD


def method_named(name: str, options: FitOptions) -> Method:
    return method_class(name)(options)

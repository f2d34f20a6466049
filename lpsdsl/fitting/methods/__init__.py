"""One file per method, which declares all that the rest of the package knows of it: see `base.Method`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lpsdsl.fitting.methods.base import Method
    from lpsdsl.fitting.options import FitOptions

# Each is a module of this package that names its class `METHOD`. They load on first use, to keep --help quick.
NAMES = ("lps", "halo", "mle", "mcmle", "pl", "rm", "ps", "cd", "pmm", "mf")


def method_class(name: str) -> type[Method]:
    return import_module(f"{__name__}.{name}").METHOD


def method_named(name: str, options: FitOptions) -> Method:
    return method_class(name)(options)

"""One file per value of --select, which declares all that the rest of the package knows of it: see `base.Selector`.

Each names its class `RULE`, and loads on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lpsdsl.fitting.selection.rules.base import Selector


def rule_class(name: str) -> type[Selector]:
    return import_module(f"{__name__}.{name}").RULE

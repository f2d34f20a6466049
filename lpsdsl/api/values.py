"""What questions return in Python: a number that knows its error, or a command's tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lpsdsl.api.inputs import issue
from lpsdsl.outputs.result import Columns, Result


class NumberWithError(float):
    """A float with `se`, the standard error that sampling gave it, and `exact`, true if it needed none."""

    se: float

    def __new__(cls, value: float, se: float = 0.0) -> NumberWithError:
        number = super().__new__(cls, value)
        number.se = float(se)
        return number

    @property
    def exact(self) -> bool:
        return self.se == 0


class Tables:
    """The keys of the command's `--json` as attributes, with each table as a polars frame."""

    def __init__(self, result: Result) -> None:
        issue(result.warnings)
        self._result, self.warnings = result, list(result.warnings)
        for key, value in result.values.items():
            if not hasattr(type(self), key):
                setattr(self, key, value.frame() if isinstance(value, Columns) else value)

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...

    def __repr__(self) -> str:
        return self._result.text()

    def _repr_html_(self) -> str:
        from lpsdsl.outputs.markup import result_html

        return result_html(self._result)


def frame_of(result: Result) -> Any:
    issue(result.warnings)
    return result.frame()

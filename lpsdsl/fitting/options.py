"""The options of a fit. Each is declared here once: the command line and the checks are made from these lines.

`lpsdsl --help` imports this module, so it must not import numpy.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from lpsdsl.errors import FitError, did_you_mean

# Each is a module of `methods`, or of `selection.rules`.
NAMES = ("lps", "halo", "mle", "mcmle", "pl", "rm", "ps", "cd", "pmm", "mf")
RULES = ("ebic", "cv", "nodewise")
SUMMING_MISSING = ("mle", "mcmle")
_MINIMISING = ("auto", "lps", "halo", "mle", "pl", "rm", "ps")
# The options that not every method takes, and the methods that do.
_TAKEN_BY = {
    "alpha": ("lps",),
    "alpha_prime": ("lps",),
    "gamma": ("lps", "ps"),
    "sweeps": ("cd",),
    "persistent": ("cd",),
    "restarts": (*_MINIMISING, "mcmle"),
    "max_iter": (*_MINIMISING, "mcmle", "cd"),
    "tol": _MINIMISING,
    "select": _MINIMISING,
}
MOST_RESTARTS = 10_000
DEFAULT_EBIC_GAMMA = 0.25

# From an option's flag and the value given, to the value to keep; or a FitError.
Check = Callable[[str, Any], Any]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _one_of(*choices: str) -> Check:
    def check(option: str, value: Any) -> str:
        if value not in choices:
            hint = did_you_mean(str(value), choices)
            raise FitError(f"{option} is one of {', '.join(choices)}, not `{value}`" + (f"; {hint}" if hint else ""))
        return value

    return check


def _whole(least: int, most: float = float("inf")) -> Check:
    def check(option: str, value: Any) -> int:
        if not (isinstance(value, numbers.Integral) and int(value) >= least):
            raise FitError(f"{option} must be a whole number of at least {least}, not {value}")
        if int(value) > most:
            raise FitError(f"{option} {value} is too many: the limit is {most:,}")
        return int(value)

    return check


def _number(wanted: str = "", holds: Callable[[Any], bool] = lambda _: True) -> Check:
    def check(option: str, value: Any) -> Any:
        if not (isinstance(value, numbers.Real) and -1e300 < float(value) < 1e300):
            raise FitError(f"{option} must be a finite number, not {value}")
        if not holds(value):
            raise FitError(f"{option} must be {wanted}, not {value}")
        return value

    return check


def _replicates(option: str, value: Any) -> int:
    if isinstance(value, bool):
        raise FitError(f"{option} takes the number of replicates, such as 1000")
    return _whole(2)(option, value)


def _switch(option: str, value: Any) -> bool | None:
    return bool(value) or None


def _terms(option: str, value: Any) -> tuple[str, ...]:
    """Any sequence of names, or names with commas between them."""
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        names = [name.strip() for name in ",".join(texts).split(",")]
        if all(names):
            return tuple(dict.fromkeys(names))
    raise FitError(f"{option} takes the names of terms, such as J or J,K, not `{value}`")


@dataclass(frozen=True)
class Declared:
    """`kind` is what the command line parses. `with_select` lists the selections that the option belongs to."""

    kind: Any
    check: Check
    help: str
    metavar: str | None = None
    with_select: tuple[str, ...] = ()


def _option(kind: Any, check: Check, help: str, metavar: str | None = None, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"declared": Declared(kind, check, help, metavar, **more)})


@dataclass(frozen=True)
class FitOptions:
    """None means that the option was not given. What a user gives goes through `of`."""

    method: str = _option(str, _one_of("auto", *NAMES), f"auto, {', '.join(NAMES)}.", "NAME", default="auto")
    alpha: float | None = _option(float, _number(), "lps: the exponent above 1 (1.01).")
    alpha_prime: float | None = _option(float, _number(), "lps: the exponent below 1 (0.01).")
    gamma: float | None = _option(float, _number(), "lps: by default the value that makes it convex. ps: 0.1.")
    sweeps: int | None = _option(int, _whole(1), "cd: Gibbs sweeps per step (1).", "K")
    persistent: bool | None = _option(bool, _switch, "cd: keep the chains between steps.")
    restarts: int | None = _option(
        int, _whole(0, MOST_RESTARTS), "The number of starts, if there are local minima.", "R"
    )
    max_iter: int | None = _option(int, _whole(1), "The most Newton steps (200); cd: its steps (1000).")
    tol: float | None = _option(
        float, _number("positive", lambda tol: tol > 0), "Stop when a step would lower the mean risk by less (1e-10)."
    )
    missing: str | None = _option(
        str, _one_of("drop", "marginalize", "error"), "What to do with incomplete rows.", "drop|marginalize|error"
    )
    se: bool = _option(bool, lambda _, value: bool(value), "Leave out the standard errors.", default=True)
    seed: int = _option(int, _whole(0), "The same seed gives the same fit.", default=0)
    select: str | None = _option(str, _one_of(*RULES), "Choose which interactions to keep.", "|".join(RULES))
    rule: str | None = _option(
        str, _one_of("and", "or"), "nodewise: both ends must keep an edge, or one.", "and|or", with_select=("nodewise",)
    )
    ebic_gamma: float | None = _option(
        float,
        _number("0 or more", lambda g: g >= 0),
        "EBIC: larger values keep fewer (0.25).",
        with_select=("ebic", "nodewise"),
    )
    penalize: tuple[str, ...] | None = _option(
        list[str], _terms, "Select among these terms' weights instead.", "TERM,...", with_select=("ebic", "cv")
    )
    ridge: bool | None = _option(
        bool, _switch, "cv: keep every weight, and choose the width of a normal prior.", with_select=("cv",)
    )
    bootstrap: int | None = _option(int, _replicates, "Intervals from B refits to resampled rows.", "B")
    stability: int | None = _option(int, _whole(10), "CS coefficients from B refits that drop 5% to 75% of rows.", "B")

    @classmethod
    def of(cls, **given: Any) -> FitOptions:
        """The checked options, with the method that they imply; or a FitError."""
        for name, value in given.items():
            if value is not None or getattr(cls, name) is not None:
                given[name] = DECLARED[name].check(flag(name), value)
        options = cls(**given)
        if options.method == "auto" and (options.alpha is not None or options.alpha_prime is not None):
            options = replace(options, method="lps")
        for name, declared in DECLARED.items():
            if declared.with_select and given.get(name) is not None and options.select not in declared.with_select:
                raise FitError(f"{flag(name)} needs --select {' or '.join(declared.with_select)}")
        if options.bootstrap and not options.se:
            raise FitError("--bootstrap gives standard errors, and --no-se leaves them out; choose one")
        options._require_taken([name for name, value in given.items() if value is not None])
        return options

    def advised(self, method: str) -> str:
        """For a message: how to change to that method, which may not take all of these options."""
        method = method if method in _TAKEN_BY["select"] or not self.select else "auto"
        spare = [flag(name) for name, by in _TAKEN_BY.items() if getattr(self, name) is not None and method not in by]
        return f"`--method {method}`" + f" without {' or '.join(spare)}" * bool(spare)

    def _require_taken(self, given: list[str]) -> None:
        for name in given:
            if self.method not in _TAKEN_BY.get(name, (self.method,)):
                takers = ", ".join(f"`{method}`" for method in ("auto", *NAMES) if method in _TAKEN_BY[name])
                raise FitError(f"method `{self.method}` does not take {flag(name)}; it belongs to {takers}")
        if self.missing == "marginalize" and self.method not in ("auto", *SUMMING_MISSING):
            able = " and ".join(f"`{name}`" for name in SUMMING_MISSING)
            raise FitError(f"method `{self.method}` cannot sum out missing cells; {able} can. Or use --missing drop")


DECLARED: dict[str, Declared] = {option.name: option.metadata["declared"] for option in fields(FitOptions)}


def gamma_of(options: FitOptions) -> float:
    return DEFAULT_EBIC_GAMMA if options.ebic_gamma is None else options.ebic_gamma

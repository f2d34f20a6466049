"""The options of a fit, and which method takes which."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.errors import FitError, did_you_mean
from lpsdsl.estimators.lps import Exponents

METHOD_NAMES = {
    "lps": "localized pseudo-spherical divergence",
    "halo": "localization widened to neighbours",
    "mle": "exact maximum likelihood",
    "pl": "pseudo-likelihood",
    "rm": "ratio matching",
    "ps": "pseudo-spherical divergence",
    "cd": "contrastive divergence",
    "pmm": "pseudo-moment matching",
    "mf": "mean field",
}
WITH_RISK = ("lps", "halo", "mle", "pl", "rm", "ps")

_TAKEN_BY = {
    "alpha": ("lps",),
    "alpha_prime": ("lps",),
    "gamma": ("lps", "ps"),
    "sweeps": ("cd",),
    "persistent": ("cd",),
    "restarts": ("auto", *WITH_RISK),
    "tol": ("auto", *WITH_RISK),
    "max_iter": ("auto", *WITH_RISK, "cd"),
    "select": WITH_RISK,
}
_LEAST_WHOLE = {"sweeps": 1, "restarts": 0, "max_iter": 1, "seed": 0, "bootstrap": 2}
_CHOICES = {
    "method": ("auto", *METHOD_NAMES),
    "missing": ("drop", "marginalize", "error"),
    "select": ("ebic", "cv"),
}
_NEEDS_SELECT = {"ebic_gamma": ("ebic",), "penalize": ("ebic", "cv"), "ridge": ("cv",)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class FitOptions:
    """None means that the option was not given."""

    method: str = "auto"
    alpha: float | None = None
    alpha_prime: float | None = None
    gamma: float | None = None
    sweeps: int | None = None
    persistent: bool | None = None
    restarts: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    missing: str | None = None
    se: bool = True
    seed: int = 0
    select: str | None = None
    ebic_gamma: float | None = None
    penalize: tuple[str, ...] | None = None
    ridge: bool | None = None
    bootstrap: int | None = None

    @property
    def exponents(self) -> Exponents:
        return Exponents.of(self.alpha, self.alpha_prime, self.gamma)

    def checked(self) -> FitOptions:
        """The options with the method that they imply, or a FitError."""
        self._check_values()
        options = replace(self, persistent=self.persistent or None, ridge=self.ridge or None, penalize=self._families())
        if self.method == "auto" and (self.alpha is not None or self.alpha_prime is not None):
            options = replace(options, method="lps")
        if options.method == "auto" and self.select:
            options = replace(options, method="mle" if self.missing == "marginalize" else "pl")
        for name, rules in _NEEDS_SELECT.items():
            if getattr(options, name) is not None and self.select not in rules:
                raise FitError(f"{flag(name)} needs --select {' or '.join(rules)}")
        if self.bootstrap and not self.se:
            raise FitError("--bootstrap gives standard errors, and --no-se leaves them out; choose one")
        for name, methods in _TAKEN_BY.items():
            if getattr(options, name) is not None and options.method not in methods:
                takers = ", ".join(f"`{method}`" for method in methods)
                raise FitError(f"method `{options.method}` does not take {flag(name)}; it belongs to {takers}")
        if options.missing == "marginalize" and options.method not in ("auto", "mle"):
            raise FitError(f"method `{options.method}` cannot sum out missing cells; `mle` can. Or use --missing drop")
        return options

    def _families(self) -> tuple[str, ...] | None:
        """`penalize` as a tuple; it may come as any sequence of names, or as one text with commas."""
        given: object = self.penalize
        if given is None:
            return None
        names = given.split(",") if isinstance(given, str) else given
        if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) and n.strip() for n in names)):
            raise FitError(f"--penalize takes the names of terms, such as J or J,K, not `{given}`")
        return tuple(dict.fromkeys(name.strip() for name in names))

    def _check_values(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value not in choices and (value is not None or name == "method"):
                hint = did_you_mean(str(value), choices)
                raise FitError(
                    f"{flag(name)} is one of {', '.join(choices)}, not `{value}`" + (f"; {hint}" if hint else "")
                )
        for name, least in _LEAST_WHOLE.items():
            value = getattr(self, name)
            if (value is not None or name == "seed") and not (
                isinstance(value, numbers.Integral) and int(value) >= least
            ):
                raise FitError(f"{flag(name)} must be a whole number of at least {least}, not {value}")
        for name in ("alpha", "alpha_prime", "gamma", "tol", "ebic_gamma"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float | np.number) and -1e300 < value < 1e300):
                raise FitError(f"{flag(name)} must be a finite number, not {value}")
        if isinstance(self.bootstrap, bool):
            raise FitError("--bootstrap takes the number of replicates, such as 1000")
        if self.ebic_gamma is not None and self.ebic_gamma < 0:
            raise FitError(f"--ebic-gamma must be 0 or more, not {self.ebic_gamma}")
        if self.tol is not None and self.tol <= 0:
            raise FitError(f"--tol must be positive, not {self.tol}")

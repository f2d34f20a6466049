"""The fits that `compare` makes itself: each model file, once for each value of its constants."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lpsdsl.api.core.compiled import Compiled
from lpsdsl.api.core.fitted import Fitted
from lpsdsl.data import Dataset
from lpsdsl.errors import FitError, LpsdslWarning, ModelError
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.checks.reliability import likelihood_method
from lpsdsl.fitting.driver import fit_dataset
from lpsdsl.fitting.missing import keep_rows
from lpsdsl.fitting.options import FitOptions
from lpsdsl.language import Program, parse
from lpsdsl.language.program import Constant
from lpsdsl.parallel.tasks import Mapper

MOST_FITS = 200
# These speak of single weights, which a comparison does not show.
_OF_WEIGHTS = ("no-finite-estimate", "few-rows")


def ranges_of(constants: Mapping[str, Any] | None) -> dict[str, list[float]]:
    """Each constant's values, from a number or several."""
    ranges = {}
    for name, given in (constants or {}).items():
        several = isinstance(given, Iterable) and not isinstance(given, str)
        ranges[name] = list(dict.fromkeys(itertools.islice(given, MOST_FITS + 1))) if several else [given]
        if not ranges[name]:
            raise FitError(f"the range of {name} is empty")
    if math.prod(map(len, ranges.values())) > MOST_FITS:
        raise FitError(f"these ranges make more than {MOST_FITS} fits of each model, which is the limit")
    return ranges


def constants_of(program: Program) -> list[str]:
    return [name for name, meaning in program.names.meanings.items() if isinstance(meaning, Constant)]


def variants(
    name: str, program: Program, ranges: Mapping[str, Sequence[float]], models: Sequence[Program], alone: bool
) -> Iterator[tuple[str, Program]]:
    """A model takes the constants that it has. One that none of the `models` has is left for the parser to refuse."""
    known = {key for other in models for key in constants_of(other)}
    declared = [key for key in ranges if key in constants_of(program) or key not in known]
    for values in itertools.product(*(ranges[key] for key in declared)):
        constants = dict(zip(declared, values, strict=True))
        varied = parse(program.text, program.file, constants) if constants else program
        setting = " ".join(f"{key}={value:g}" for key, value in constants.items() if len(ranges[key]) > 1)
        yield (setting if alone and setting else f"{name} {setting}".rstrip()), varied


def fit_variant(name: str, compiled: Compiled, dataset: Dataset, options: FitOptions, mapper: Mapper) -> Fitted:
    """Unless told otherwise, at the maximum of the likelihood: a gap between two estimators would pass for evidence."""
    kernels = compiled.kernels
    if options.method == "auto":
        patterns = keep_rows(kernels, dataset.patterns, options.missing or "marginalize").patterns
        if (method := likelihood_method(Sample(kernels, patterns))) is None:
            raise ModelError(f"{name} is too large for maximum likelihood; name one --method for all the fits")
        options = replace(options, method=method)
    record = fit_dataset(kernels, dataset, options, None, mapper)
    return Fitted.of(compiled.fitted_to(dataset), record)


def series_warnings(fits: Sequence[tuple[str, Fitted]]) -> list[LpsdslWarning]:
    """Each once, with the names of its fits unless all have it."""
    owners: dict[tuple[str, str], list[str]] = {}
    for name, fit in fits:
        for warning in fit.record.warnings:
            if warning.code not in _OF_WEIGHTS:
                owners.setdefault((warning.code, warning.message), []).append(name)
    return [
        LpsdslWarning(code, message if len(names) == len(fits) > 1 else f"{', '.join(names)}: {message}")
        for (code, message), names in owners.items()
    ]

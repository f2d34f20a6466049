"""Scores, queries, entropy and samples as results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslWarning, counted, some_of
from lpsdsl.fitting import scoring
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.fitting.missing import Kept, amount
from lpsdsl.inference.entropy import Entropy
from lpsdsl.inference.family import FamilyMatch
from lpsdsl.inference.likeliest import Likeliest
from lpsdsl.inference.likelihood import Likelihood
from lpsdsl.inference.log_sums import LogSums
from lpsdsl.inference.queries import ProbabilityTable
from lpsdsl.inference.sampler import Sampler
from lpsdsl.outputs.result import CellColumns, Columns, Result, whole_if_possible
from lpsdsl.outputs.text import Facts, Listing, Part, monte_carlo_error, number, with_error
from lpsdsl.patterns import MISSING
from lpsdsl.schema import Variable

_MOST_COLUMNS = 12


class ScoreResult(Result):
    """The pseudo-likelihood can cost more than the `likelihood`, so it waits until the text or the values are taken."""

    def __init__(
        self, kernels: Kernels, theta: Floats, kept: Kept, likelihood: Likelihood, log_z_bounds: LogSums | None
    ) -> None:
        super().__init__(warnings=likelihood.warnings + (log_z_bounds.warnings if log_z_bounds else ()))
        self.likelihood, self._bounds, self._conditional = likelihood, log_z_bounds, len(kernels.given) > 0
        self._score = partial(scoring.score, kernels, theta, kept.patterns)
        self._rows_dropped = kept.rows_dropped

    @cached_property
    def values(self) -> dict[str, Any]:
        score, likelihood, bounds = self._score(), self.likelihood, {}
        if self._bounds:
            (low, high), (low_se, high_se) = self._bounds.values, self._bounds.se
            bounds = {"log_z_bounds": {"low": low, "low_se": low_se, "high": high, "high_se": high_se}}
        return {
            "n": whole_if_possible(score.n),
            "mean_log_likelihood": likelihood.mean,
            "mean_log_likelihood_se": likelihood.se,
            "mean_pseudo_log_likelihood": score.pseudo,
            "log_z": likelihood.log_z,
            "log_z_se": likelihood.log_z_se,
            **bounds,
            "exact": likelihood.se == 0,
            "rows_incomplete": whole_if_possible(score.n - score.complete),
            "rows_dropped": whole_if_possible(self._rows_dropped),
        }

    @cached_property
    def parts(self) -> list[Part]:
        score, likelihood = self._score(), self.likelihood
        rows = amount(score.n)
        pseudo = "none: no row is complete" if score.pseudo is None else f"{number(score.pseudo)} per row"
        if score.complete < score.n:
            rows += f"; {amount(score.n - score.complete)} have missing cells, which are summed out"
            pseudo += "" if score.pseudo is None else f", on the {amount(score.complete)} complete rows"
        total = with_error(score.n * likelihood.mean, score.n * likelihood.se, 1 if likelihood.se else 3)
        noise = "; each ± is a Monte Carlo error" if likelihood.se else ""
        facts = [
            ("Rows", rows),
            ("Log-likelihood", f"{with_error(likelihood.mean, likelihood.se)} per row, {total} in all{noise}"),
        ]
        if not np.isnan(likelihood.log_z):
            how = "by annealed importance sampling" if likelihood.log_z_se else "exact"
            log_z = f"{with_error(likelihood.log_z, likelihood.log_z_se)}, {how}"
            facts += [("Pseudo-log-likelihood", pseudo), ("Mean log Z" if self._conditional else "log Z", log_z)]
        if (bounds := self._bounds) and bounds.exact:
            facts.append(("Bounds on log Z", "not needed: it is exact"))
        elif bounds:
            low, high = map(with_error, bounds.values, bounds.se)
            best, worst = map(number, likelihood.mean + likelihood.log_z - bounds.values)
            facts.append(("Bounds on log Z", f"{low} by annealing forward, and {high} in reverse"))
            facts.append(("Log-likelihood by them", f"{best} and {worst} per row"))
        return [Facts(facts)]


def query_result(
    variables: Sequence[Variable], table: ProbabilityTable, given: Mapping[str, Any], errors: Probabilities | None
) -> Result:
    """In its table, `se` is the Monte Carlo error, and `std_err` the sampling error."""
    labels = [variables[v].label for v in table.variables]
    sampling = {"std_err": errors.se, "ci_low": errors.low, "ci_high": errors.high} if errors else {}
    columns = CellColumns(
        variables, table.variables, table.rows, probability=table.probability, se=table.se, **sampling
    )

    def listings() -> Iterator[Listing]:
        digits, note = 6 if table.exact else 4, ""
        rows = [
            (*cell.values(), number(chance, digits), monte_carlo_error(se), *(number(each, digits) for each in others))
            for cell, chance, se, *others in zip(columns.cells(), *columns.values(), strict=True)
        ]
        if errors and np.isnan(errors.se).any():
            lack = "is on the boundary, at 0 or 1, or is not identified" + ", or was never drawn" * (not table.exact)
            note = f"A probability without a standard error {lack}."
        condition = " | " + ", ".join(f"{label}={value}" for label, value in given.items()) if given else ""
        title = f"P({', '.join(labels)}{condition}), {'exact' if table.exact else 'from samples'}"
        figures = ["probability", "Monte Carlo error", "std err", "[2.5%", "97.5%]"][: len(columns)]
        yield Listing(title, [*labels, *figures], rows, "<" * len(labels) + ">" * len(figures), note)

    values = {"variables": labels, "given": given, "exact": table.exact, "table": columns}
    return Result(listings(), values, table.warnings)


class _LikeliestRows(Columns):
    """The last column says whether the rows are exact, for which JSON has a key of its own."""

    def records(self) -> list[dict[str, Any]]:
        return Columns(list(self.items())[:-1]).records()


def likeliest_result(
    variables: Sequence[Variable], best: Likeliest, asked: Ints, warnings: Sequence[LpsdslWarning]
) -> Result:
    shown, exact = np.flatnonzero(best.rows.states[0] != MISSING), [best.exact] * len(best.rows)
    frame = CellColumns(variables, shown, best.rows, log_weight=best.log_weight, exact=exact).frame()
    values = {"rows": _LikeliestRows(frame.to_dict(as_series=False)), "exact": best.exact}
    labels = [variables[v].label for v in best.maximised]
    cells = [[variables[v].state_names[row[v]] for v in best.maximised] for row in best.rows.states]
    if len(labels) > _MOST_COLUMNS:
        gap = " " * any(len(cell) > 1 for row in cells for cell in row)
        labels, cells = [f"{labels[0]} … {labels[-1]}"], [[gap.join(row)] for row in cells]
    how = "exact" if best.exact else "found by annealing, so better ones may exist"
    note = "A row's probability is exp(log weight) / Z."
    if len(best.summed):
        note += f" What is maximised has {some_of((variables[v].label for v in best.summed), 4)} summed out."
    elif len(best.maximised) > len(asked):
        note += " The other variables cannot be summed out here, so they are maximised too."
    rows = [[*row, number(value)] for row, value in zip(cells, best.log_weight, strict=True)]
    listing = Listing(f"The likeliest rows, {how}", [*labels, "log weight"], rows, "<" * len(labels) + ">", note)
    return Result([listing], values, warnings)


def sampler_values(sampler: Sampler) -> dict[str, Any]:
    mixing = sampler.pilot and sampler.pilot.mixing
    return {
        "exact": mixing is None,
        "chains": mixing and sampler.chains,
        "temperatures": sampler.pilot and len(sampler.pilot.schedule.betas),
        "burn_in": mixing and sampler.burn_in,
        "thin": mixing and sampler.thin,
        "r_hat": mixing and mixing.r_hat,
        "autocorrelation_time": mixing.time if mixing and mixing.mixed else None,
    }


def describe_match(match: FamilyMatch, method: str, temperature: float) -> str:
    text = f"Against the family, the pair correlations have r = {match.r:.2f} and a slope of {match.slope:.2f}."
    better = method not in ("mle", "mcmle") and temperature == 1
    return text + f" A `{method}` fit is for contacts and effects; for sequences, fit with `--method mcmle`." * better


def describe_sampler(sampler: Sampler, in_time: bool) -> str:
    if sampler.pilot is None:
        return f"exact and {'drawn forward in time' if in_time else 'independent'}"
    mixing, schedule = sampler.pilot.mixing, sampler.pilot.schedule
    moves = " and ".join(["jumps"] * bool(schedule.period) + ["cluster moves"] * schedule.clusters)
    how = f" with {moves}" * bool(moves) + f" at {len(schedule.betas)} temperatures" * (len(schedule.betas) > 1)
    time = f", autocorrelation time at most about {counted(max(1, round(mixing.time)), 'sweep')}" * mixing.mixed
    return f"Gibbs sampling{how}, burn-in {sampler.burn_in:,}, thin {sampler.thin:,}; R-hat {mixing.r_hat:.3f}{time}"


def entropy_result(entropy: Entropy) -> Result:
    heat = Columns(temperature=entropy.temperatures, value=entropy.heat_capacity, se=entropy.heat_capacity_se)
    digits, error = 5 if entropy.exact else 3, (entropy.bits_se**2 + entropy.independent_bits_se**2) ** 0.5
    gap = with_error(round(entropy.independent_bits - entropy.bits, digits), error, digits)
    figures = [
        ("Entropy", f"{with_error(entropy.bits, entropy.bits_se, digits)} bits per row"),
        ("If independent", f"{with_error(entropy.independent_bits, entropy.independent_bits_se, digits)} bits"),
        ("Difference", f"{gap} bits, the multi-information"),
    ]
    rows = [
        (f"{temperature:g}", number(round(value, 4)), monte_carlo_error(se))
        for temperature, value, se in zip(*heat.values(), strict=True)
    ]
    note = "The heat capacity is Var(ψ) / T² when every log weight ψ is divided by T; the model itself has T = 1. "
    note += (
        "All figures are exact." if entropy.exact else "Each ± is the error of sampling the model, not that of the fit."
    )
    listing = Listing("Heat capacity", ("temperature", "heat capacity", "± se"), rows, ">>>", note, titled=False)
    values = {key: getattr(entropy, key) for key in ("bits", "bits_se", "independent_bits", "independent_bits_se")}
    return Result([Facts(figures), listing], values | {"heat_capacity": heat, "exact": entropy.exact}, entropy.warnings)

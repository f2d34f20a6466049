"""A fit as a distribution: observed against fitted, and its heat capacity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.inference.evidence import blank
from lpsdsl.inference.family import match_family
from lpsdsl.inference.residuals import Activity, Cells, Residuals
from lpsdsl.inference.sampler import Sampler
from lpsdsl.outputs.pictures.canvas import (
    FAINT,
    FONT_SIZE,
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    Picture,
    Undrawable,
    legend,
    note,
    series,
    shortened,
    tidy,
)
from lpsdsl.outputs.pictures.subject import Look, Subject
from lpsdsl.symbolic.structure import Structure

FAR = 3.0
_FAR_APART = f"over {FAR:g} standard errors apart"
_MOST_POINTS = 20_000
_SIZE = (4.6, 3.9)
_TEMPERATURES = tuple(np.geomspace(0.5, 2.0, 25).tolist())


def agreement_pictures(structure: Structure, residuals: Residuals) -> list[Picture]:
    pictures = [statistics_picture(structure, residuals)]
    if residuals.activity is not None and len(residuals.activity.observed) > 2:
        pictures.append(_activity_picture([("", residuals.activity, residuals.n)]))
    if residuals.cells is not None:
        pictures.append(_cells_picture(residuals.cells))
    return pictures


def misfit_warnings(residuals: Residuals, shrunken: bool) -> tuple[LpsdslWarning, ...]:
    """The weights of a fit can look sound while its distribution lies far from the data."""
    sizes = np.abs(np.nan_to_num(residuals.standardized))
    far = int((sizes > FAR).sum())
    if far < 3 or far <= len(sizes) / 4:
        return ()
    message = (
        f"The model does not reproduce these data: the means of {far:,} of its {len(sizes):,} statistics are more "
        f"than {FAR:g} standard errors from the observed ones. Do not rely on its samples or probabilities for them."
    )
    message += " That is usual for shrunken weights, which are meant to describe the edges alone." * shrunken
    return (LpsdslWarning("poor-agreement", message),)


def _diagonal(ax: Axes) -> None:
    ends = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
    ax.plot(ends, ends, color=MUTED, linewidth=0.8, zorder=1)
    ax.set(xlim=ends, ylim=ends)


def _against(ax: Axes, fitted: Floats, observed: Floats, residual: Floats, far_label: str = _FAR_APART) -> None:
    """Points about the diagonal; those far from it differ in shape as well as colour."""
    far = np.abs(np.nan_to_num(residual)) > FAR
    many = len(fitted) > 1_024
    for members, colour, marker, label in ((~far, POSITIVE, "o", ""), (far, NEGATIVE, "^", far_label)):
        chosen = np.flatnonzero(members)
        if len(chosen):
            name = f"{label} ({len(chosen):,} of {len(fitted):,})" if label else None
            chosen = chosen[:: -(-len(chosen) // _MOST_POINTS)]
            look: dict[str, Any] = {"alpha": 0.5 if many else 0.8, "linewidths": 0, "rasterized": many, "label": name}
            ax.scatter(fitted[chosen], observed[chosen], 9 if many else 24, colour, marker=marker, zorder=2, **look)
    _diagonal(ax)
    if far.any():
        ax.legend(loc="upper left", edgecolor=FAINT, fontsize=FONT_SIZE - 1, handletextpad=0.1)


def statistics_picture(structure: Structure, residuals: Residuals) -> Picture:
    def draw(ax: Axes) -> None:
        _against(ax, residuals.fitted, residuals.observed, residuals.standardized)
        tidy(ax, "mean under the model", "mean in the data")
        note(ax, "" if residuals.exact else "the model's means are estimated by sampling")

    caption = "Each point is the mean of one weight's statistic."
    if any(variable.role == "hidden" for variable in structure.variables):
        caption += " Hidden variables are averaged over their posterior."
    sizes = np.abs(np.nan_to_num(residuals.standardized))
    if sizes.max(initial=0) > FAR:
        caption += f" The furthest from the line is {shortened(structure.weight_name(int(sizes.argmax())), 60)}."
    elif sizes.max(initial=0) < 0.1:
        caption += " Maximum likelihood puts these points on the line, however well or badly the model suits the data."
    return Picture("Statistics", caption, _SIZE, draw)


def _residuals(subject: Subject, kind: str, order: int = 2) -> Residuals:
    if subject.data is None:
        raise Undrawable(f"the picture `{kind}` compares the model with data; add --data")
    return subject.data.residuals(order)


def activity_picture(subjects: Sequence[Subject], look: Look) -> Picture:
    curves, warnings = [], list[LpsdslWarning]()
    for subject in subjects:
        two_state = (subject.kernels.sizes[subject.kernels.visible] == 2).all()
        if not two_state or (residuals := _residuals(subject, "activity")).activity is None:
            raise Undrawable("the picture `activity` counts variables in their second state, so each must have two")
        curves.append((subject.name, residuals.activity, residuals.n))
        warnings += residuals.warnings
    return replace(_activity_picture(curves), warnings=tuple(warnings))


def triplets_picture(subject: Subject, look: Look) -> Picture:
    residuals = _residuals(subject, "triplets", 3)
    triplets = residuals.triplets
    assert triplets

    def draw(ax: Axes) -> None:
        _against(ax, triplets.fitted, triplets.observed, triplets.standardized)
        tidy(ax, "triplet correlation under the model", "triplet correlation in the data")
        ax.locator_params(nbins=5)
        note(ax, "the model's are estimated by sampling" * bool(triplets.fitted_se.any()))

    caption = "Each point is the mean product of three variables' deviations from their means."
    return Picture("Triplets", caption, _SIZE, draw, warnings=residuals.warnings)


def correlations_picture(subject: Subject, look: Look) -> Picture:
    """The pair correlations of sequences drawn from a fit, against its family's."""
    kernels, family = subject.kernels, subject.record.family
    if family is None:
        raise Undrawable("correlations are kept only in a fit to an alignment, without --ignore-gaps")
    sampler = Sampler(kernels, subject.record.theta, blank(kernels), np.random.default_rng(0), watched=kernels.visible)
    match = match_family(family, sampler)

    def draw(ax: Axes) -> None:
        ax.scatter(match.observed, match.fitted, 9, POSITIVE, alpha=0.5, linewidths=0, rasterized=True, zorder=2)
        _diagonal(ax)
        tidy(ax, "pair correlation in the family", "in sequences drawn from the fit")
        ax.locator_params(nbins=5)
        note(ax, f"over all pairs: r = {match.r:.2f}, slope {match.slope:.2f}")

    caption = "Each point is P(a, b) − P(a)·P(b) for two letters at two sites. The stronger pairs are shown."
    return Picture("Pair correlations", caption, _SIZE, draw, warnings=sampler.warnings)


def _activity_picture(curves: Sequence[tuple[str, Activity, float]]) -> Picture:
    """Each curve has its fit's name, and the number of rows behind it."""
    one_sample = all(np.array_equal(activity.observed, curves[0][1].observed) for _, activity, _ in curves)

    def draw(ax: Axes) -> None:
        shares = []
        for place, (name, activity, rows) in enumerate(curves):
            colour, marker = series(place)
            seen, counts = activity.observed > 0, np.arange(len(activity.observed))
            # Shares that neither the data nor the draws can resolve would only stretch the axis.
            resolved = (activity.fitted > 0.05 / max(rows, 1.0)) & (activity.fitted >= activity.fitted_se)
            fitted = np.where(resolved | (seen & (activity.fitted > 1e-12)), activity.fitted, np.nan)
            ax.plot(counts, fitted, color=colour, linewidth=1.4, marker=marker, markersize=2.5, label=name or "model")
            if not one_sample or place == len(curves) - 1:
                ink, label = (INK, "data") if one_sample else (colour, f"{name}: data")
                size = 5 if len(counts) <= 30 else 3.5
                ax.plot(counts[seen], activity.observed[seen], "o", color=ink, ms=size, mfc="none", label=label)
            shares += [*activity.observed[seen], *fitted[np.isfinite(fitted)]]
        if max(shares) > 200 * min(shares):
            ax.set_yscale("log")
        else:
            ax.set_ylim(bottom=0)
        ax.locator_params(axis="x", integer=True)
        tidy(ax, "number of active variables in a row, K", "share of rows, P(K)")
        legend(ax)

    caption = "A variable is active in its second state. This curve tests the model as a whole."
    return Picture("Active variables", caption, _SIZE, draw)


def _cells_picture(cells: Cells) -> Picture:
    def draw(ax: Axes) -> None:
        # The square root gives all counts about the same noise, and keeps the empty cells in view.
        fitted, observed = np.sqrt(cells.fitted), np.sqrt(cells.observed)
        ratio = np.where(cells.observed > 0, cells.observed, 1.0) / np.maximum(cells.fitted, 1e-200)
        deviance = 2 * (cells.observed * np.log(ratio) - cells.observed + cells.fitted)
        ax.update_datalim([(0, 0)])
        _against(ax, fitted, observed, np.sqrt(np.maximum(deviance, 0)), f"deviance residual beyond ±{FAR:g}")
        top = ax.get_xlim()[1]
        ticks = sorted({float(f"{root**2:.1g}") for root in np.linspace(0, top, 6)})
        ticks = [tick for tick in ticks if tick <= top**2 and (tick == 0 or tick >= 1 or top < 2)]
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(np.sqrt(ticks), [f"{tick:,.0f}" if tick >= 1 else f"{tick:g}" for tick in ticks])
        tidy(ax, "count under the model", "count in the data")

    caption = f"Each point is one of the {len(cells.observed):,} cells of the full table, on square-root scales."
    return Picture("Cells", caption, _SIZE, draw)


def heat_capacity_picture(subjects: Sequence[Subject], look: Look) -> Picture:
    curves = [subject.entropy(look.temperatures or _TEMPERATURES) for subject in subjects]

    def draw(ax: Axes) -> None:
        ax.axvline(1, color=MUTED, linewidth=0.8, linestyle="--")
        for place, (subject, entropy) in enumerate(zip(subjects, curves, strict=True)):
            (colour, marker), x, y = series(place), entropy.temperatures, entropy.heat_capacity
            reach = 2 * entropy.heat_capacity_se
            ax.fill_between(x, y - reach, y + reach, color=colour, alpha=0.15, linewidth=0)
            ax.plot(x, y, color=colour, marker=marker, markersize=2.5, linewidth=1.4, label=subject.name)
        tidy(ax, "temperature, T", "heat capacity, Var(ψ) / T²")
        ax.set_ylim(bottom=0)
        if any(subject.name for subject in subjects):
            legend(ax)

    caption = "The fit itself is at T = 1, the dashed line; at another temperature every weight is divided by T."
    caption += " Bands reach two Monte Carlo errors." * any(entropy.heat_capacity_se.any() for entropy in curves)
    warnings = tuple(warning for entropy in curves for warning in entropy.warnings)
    return Picture("Heat capacity", caption, (4.6, 3.6), draw, warnings=warnings)

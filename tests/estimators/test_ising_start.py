"""The single-precision start of `pl`, against separate logistic regressions written out."""

import itertools

import numpy as np
import pytest
from fits import bursts, pairwise, quiet

from lpsdsl.estimators import ising_start
from lpsdsl.fitting.methods import pl


@quiet
@pytest.mark.parametrize(("domain", "values"), [("binary", (0, 1)), ("spin", (-1, 1)), ("1..2", (1, 2))])
def test_it_ends_near_the_minimum_in_any_coding(domain, values, monkeypatch):
    starts, y = [], bursts(1500, 9, 0.2, 0.7)
    monkeypatch.setattr(ising_start, "_LEAST_WORK", 0)
    monkeypatch.setattr(pl, "ising_start", lambda *given: starts.append(ising_start.ising_start(*given)) or starts[0])
    x, pairs = np.array(values)[y], list(itertools.combinations(range(9), 2))[1:]
    fit = pairwise(9, domain, "prior J ~ normal(0.1, 0.5)", "fix J[x1, x2] = 0").fit(x, method="pl", se=False)
    design = np.zeros((1500, 9, 9 + len(pairs)))
    design[:, range(9), range(9)] = 1
    for weight, (i, j) in enumerate(pairs, 9):
        design[:, i, weight], design[:, j, weight] = x[:, j], x[:, i]
    design *= values[1] - values[0]
    gradient = np.einsum("ri,riw->w", 1 / (1 + np.exp(-design @ fit.theta)) - y, design)
    gradient[9:] += (fit.theta[9:] - 0.1) / 0.25
    assert np.abs(gradient).max() < 1e-3 and starts[0][9:] == pytest.approx(fit.theta[9:], abs=0.02)

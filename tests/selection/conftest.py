import itertools

import numpy as np
import pytest


@pytest.fixture(scope="session")
def draw():
    """Exact draws from exp(log_weight(*values)), as a dict of columns."""

    def draw(values, log_weight, n, seed=0):
        cells = np.array(list(itertools.product(*values.values())))
        weights = np.exp([log_weight(*cell) for cell in cells.tolist()])
        rows = cells[np.random.default_rng(seed).choice(len(cells), n, p=weights / weights.sum())]
        return dict(zip(values, rows.T, strict=True))

    return draw


@pytest.fixture(scope="session")
def chain(draw):
    """a - b - c - d, and e on its own."""

    def log_weight(a, b, c, d, e):
        return 1.2 * a * b - 1.4 * b * c + c * d - 0.8 * a + 0.3 * c - 0.4 * d - 0.5 * e

    return draw(dict.fromkeys("abcde", (0, 1)), log_weight, 2000)

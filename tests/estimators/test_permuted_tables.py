"""`compare` on a table with hardly more rows than weights."""

import numpy as np
import pytest
from fits import quiet
from scipy.special import xlogy
from scipy.stats import random_table

from lpsdsl import compare, compile_model


@quiet
def test_independence_gets_the_exact_conditional_p_value():
    table = np.array([[5, 1, 0, 0], [1, 3, 1, 0], [1, 0, 2, 1], [0, 1, 1, 1]])
    rows = np.argwhere(table).repeat(table[table > 0], axis=0)
    head = "visible x[2] : {0, 1, 2, 3}\nterm b = each(x)\n"
    fits = [compile_model(head + more).fit(rows, "mle") for more in ("", "term J = pairs(x)")]
    # Given the margins, G² rises with Σ count · log count.
    others = random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(50_000)
    exact = np.mean(xlogy(others, others).sum(axis=(1, 2)) >= xlogy(table, table).sum() - 1e-9)
    assert compare(*fits, data=rows, bootstrap=299)["p_value"][1] == pytest.approx(
        exact, abs=2.5 * np.sqrt(exact / 299)
    )

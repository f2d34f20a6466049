"""A covariate's effect on the class, beside its direct effect on an item."""

import numpy as np
import pytest

from lpsdsl import compile_model, load_fit

SOURCE = """
visible x[*] : binary
given g : binary
hidden c : categorical(2)
term b = each(x, c)
term W = cross(x, c)
term onclass = cross(c, g)
term direct = x[1] * g
"""


def test_the_effect_is_the_log_odds_ratio_over_all_rows(tmp_path):
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2, 4000)
    c = rng.random(4000) < 1 / (1 + np.exp(1.2 - 0.6 * g))
    logits = 3.0 * c[:, None] - 1.5 + np.outer(g, [2.5, 0, 0, 0, 0])
    items = (rng.random((4000, 5)) < 1 / (1 + np.exp(-logits))).astype(int)
    data = {"g": g} | {f"x{i + 1}": column for i, column in enumerate(items.T)}
    compile_model(SOURCE, data).fit().save(tmp_path / "fit.json")
    fit = load_fit(tmp_path / "fit.json")
    effect = fit.classes().effects.row(0, named=True)
    odds = [np.diff(np.log(fit.query("c", given={"g": value})["probability"].to_numpy()))[0] for value in (0, 1)]
    assert effect["estimate"] == pytest.approx(odds[1] - odds[0]) and fit.params[effect["name"]] < 0
    # With the classes known, the error would be 0.07.
    assert effect["ci_low"] < 0.6 < effect["ci_high"] and 0.07 < effect["se"] < 0.1

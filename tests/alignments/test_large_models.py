"""Models at the edge of memory, and tables whose variables nearly determine each other."""

import numpy as np
import pytest
from fits import codes, quiet

from lpsdsl import ModelError, compile_model
from lpsdsl.data import ReadOptions
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting import auto
from lpsdsl.fitting.descent import is_nearly_deterministic

MODEL = "visible s[{}] : {}\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)"


def test_a_protein_too_large_for_the_memory_is_refused_with_the_figures(monkeypatch):
    monkeypatch.setattr("lpsdsl.parallel.memory.free_memory", lambda: 2e9)
    with pytest.raises(ModelError, match=r"19,778,850 weights, whose fit would need about 3\.4 GB .* 2\.0 GB are free"):
        compile_model(MODEL.format(300, "protein"))


def test_pairs_of_levels_are_not_held_to_the_limit_of_other_weights(monkeypatch):
    monkeypatch.setattr("lpsdsl.symbolic.limits.MAX_WEIGHTS", 100)
    assert compile_model(MODEL.format(4, "rna"))._kernels.size == 4 * 5 + 6 * 25
    with pytest.raises(ModelError, match="500 weights, and the limit is 100"):
        compile_model(MODEL.format(4, "rna") + "\nterm T = order(3, s)")


def species(noise, rows=2_000, columns=16, levels=6):
    """Each of a few kinds has its own level in each column, but for some noise."""
    rng = np.random.default_rng(0)
    table = rng.integers(levels, size=(12, columns))[rng.integers(12, size=rows)]
    return np.where(rng.random(table.shape) < noise, rng.integers(levels, size=table.shape), table)


@pytest.mark.parametrize(("noise", "deterministic"), [(0.01, True), (0.5, False)])
def test_a_table_is_nearly_deterministic_if_expected_pairs_of_levels_are_absent(noise, deterministic):
    compiled = compile_model(MODEL.format("*", "categorical"), species(noise))._compiled
    assert is_nearly_deterministic(Sample(compiled.kernels, compiled.dataset.patterns)) == deterministic


@quiet
def test_whitened_steps_reach_the_minimum_of_newtons_method(limit):
    model = compile_model(MODEL.format("*", "categorical"), species(0.3, columns=8))
    fit = model.fit(method="pl", se=False)
    limit(overhead=np.inf)
    assert fit.converged and fit.theta == pytest.approx(model.fit(method="pl", se=False).theta, abs=1e-3)


@quiet
def test_notes_and_advice_suit_an_alignment(tmp_path):
    (tmp_path / "a.fa").write_text(">f/5-8\nAC-GT\n>b\nACAG-\n>c\nTCAGA\n")
    fit = compile_model(MODEL.format("*", "rna"), tmp_path / "a.fa", focus="f", ignore_gaps=True).fit()
    assert "numbered by its residues, 5 to 8; plmc counts its gaps too" in " ".join(fit.summary().split())
    assert codes(fit) == ["distribution-unchecked"] and "--method" not in fit.warnings[0].message
    (tmp_path / "b.fa").write_text(">f/5-8\nAC-GU\n")
    dataset = fit.model._compiled.read(tmp_path / "b.fa", ReadOptions(focus="f"))
    assert not dataset.warnings


@quiet
def test_where_only_pl_serves_auto_keeps_the_incomplete_rows(monkeypatch):
    monkeypatch.setattr(auto, "only_pl_serves", lambda _: "of a test")
    rng = np.random.default_rng(0)
    table = (rng.random((2_000, 3)) < rng.choice([0.2, 0.8], (2_000, 1))).astype(float)
    table[(table[:, 1] == 1) & (rng.random(2_000) < 0.7), 0] = np.nan
    model = compile_model(MODEL.format("*", "binary"), table)
    fit = model.fit()
    assert (fit.method, fit.nobs, codes(fit)) == ("pl", 2_000, []) and "cells are imputed in" in fit.summary()
    # One state of x2 hides most of x1, so EM needs many rounds. The mean over seeds shows its bias.
    mean = np.mean([model.fit(seed=seed).theta for seed in range(8)], axis=0)
    assert mean == pytest.approx(model.fit(method="mle").theta, abs=0.05)

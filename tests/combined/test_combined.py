"""Every pair of features meets in some generated model. `benchmarks/combinations.py` runs thousands more."""

import itertools
from pathlib import Path

import pytest
from combined.checking import SLOW, checker_for
from combined.generating import FEATURES, Study, covering_sets, features_of
from combined.refusals import REFUSALS

from lpsdsl.budget import limited

SETS = covering_sets()


def test_every_pair_of_features_meets():
    assert all(any({a, b} <= features for features in SETS) for a, b in itertools.combinations(FEATURES, 2))


@pytest.mark.parametrize("seed", range(len(SETS)), ids=lambda seed: "+".join(sorted(SETS[seed])) or "plain")
def test_every_method_and_command_agrees_with_brute_force(seed, tmp_path):
    checker = checker_for(Study(SETS[seed], seed), tmp_path).check([SLOW[seed % len(SLOW)]] if seed else SLOW)
    assert not checker.faults, "\n".join(f"{step}: {fault}" for step, fault in checker.faults.items())
    assert checker.fits["auto"] and checker.fits["mle"]


def test_long_rows_in_their_order_are_scored_though_a_subsample_would_hold_none(tmp_path):
    assert not checker_for(Study(features_of(831), 831), tmp_path).check([]).faults


def test_long_data_keeps_the_subsamples_minimum_under_a_laplace_prior(tmp_path):
    checker = checker_for(Study(features_of(1457), 1457), tmp_path)
    with limited(long_patterns=len({(row.x, row.g) for row, _ in checker.study.rows}) * 2 // 3):
        assert checker.method("mle")["converged"]


@pytest.mark.parametrize(("seed", "best_known"), [(64, -976.0), (294, -1186.2), (147, -1034.7)])
def test_starts_that_agree_under_a_laplace_prior_do_not_hide_a_better_maximum(seed, best_known, tmp_path):
    """One way of searching alone falls short of each log posterior, by 30, 21 and 1.5."""
    checker = checker_for(Study(features_of(seed), seed), tmp_path)
    assert checker.posterior(checker.weights(checker.method("auto"))) > best_known - 0.1


def test_replicates_under_a_laplace_prior_stay_near_the_better_maximum(tmp_path):
    fit = checker_for(Study(features_of(2151), 2151), tmp_path).fitted("bootstrap", "--bootstrap", 20)
    (coupling,) = (weight for weight in fit["parameters"] if weight["name"] == "J")
    assert coupling["ci_low"] <= coupling["estimate"] <= coupling["ci_high"]


def test_momentum_does_not_carry_mcmle_away_where_hidden_units_saturate(tmp_path):
    checker = checker_for(Study(features_of(2238), 2238), tmp_path)
    theta = checker.weights(checker.fitted("mcmle", "--method", "mcmle"))
    assert checker.posterior(theta) > checker.posterior(0 * theta)


def test_the_docs_list_every_refusal():
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [words for words in REFUSALS if words not in page.partition("## Refusals")[2]] == []

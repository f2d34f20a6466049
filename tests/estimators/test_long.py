"""Long data, which here begins at 200 patterns, against the same fits with all rows at once."""

import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from fits import bursts, quiet

from lpsdsl import DataError, compare, compile_model, load_fit
from lpsdsl.budget import limited
from lpsdsl.compiler.pair_tables import PairTables
from lpsdsl.data import read_in_order
from lpsdsl.estimators.lps import Exponents, LocalizedPS
from lpsdsl.estimators.mle import likelihood
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.scores import score_covariance
from lpsdsl.estimators.solving import solve
from lpsdsl.fitting.imputation import imputed
from lpsdsl.fitting.methods.minimising import minimising
from lpsdsl.fitting.options import FitOptions
from lpsdsl.parallel.folds import long_folds
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.parallel.packed import Layout, Shard, merged
from lpsdsl.patterns import Patterns, Rows

pytestmark = quiet

PAIRS = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"
CLASSES = "visible x[*] : binary\nhidden c : categorical(2)\nterm b = each(x, c)\nterm W = cross(x, c)\n"
GIVEN = "given g : categorical\n" + PAIRS + "term G = cross(x, g)"
REAL = "given z : real\n" + PAIRS + "term G = cross(x, z)"
TOTAL = PAIRS + "term K[k] = sum(x) == k for k in 3..5"
ROWS = 2_500


def table(*more, gaps=False):
    rng, x = np.random.default_rng(0), bursts(ROWS, 9, 0.3, 0.75)
    columns = {"g": rng.integers(3, size=ROWS), "z": rng.normal(size=ROWS), "w": rng.uniform(1, 3, ROWS)}
    columns |= {"psu": rng.integers(300, size=ROWS), "dead": np.zeros(ROWS, int)}
    columns |= {"area": columns["psu"] % 3, "size": np.full(ROWS, 250), "town": columns["psu"] % 6}
    columns |= {f"rw{r}": columns["w"] * np.where(columns["psu"] % 12 == r, 0, 12 / 11) for r in range(12)}
    x = np.where(rng.random(x.shape) < 0.05, np.nan, x) if gaps else x
    return {f"x{i + 1}": column for i, column in enumerate(x.T)} | {name: columns[name] for name in more}


SURVEY = {"weights": "w", "cluster": "psu", "strata": "area"}
REPLICATES = [f"rw{r}" for r in range(12)]
JACKKNIFE = {"weights": "w", "replicate_weights": "rw*", "replicate_method": "jk1"}
CASES = {
    "pl": (PAIRS, table(), {}, {"method": "pl"}),
    "rm": (PAIRS, table(), {}, {"method": "rm"}),
    "mle": (PAIRS, table(), {}, {"method": "mle"}),
    "lps": (PAIRS, table(), {}, {"method": "lps", "se": False}),
    "mf": (PAIRS, table(), {}, {"method": "mf"}),
    "lasso": (PAIRS + "prior J ~ laplace(0, 0.05)", table(), {}, {"method": "pl"}),
    "a constant column": (PAIRS, table("dead"), {}, {"method": "pl"}),
    "a total": (TOTAL, table(), {}, {"method": "pl"}),
    "gaps summed out": (PAIRS, table(gaps=True), {}, {}),
    "gaps dropped, with weights": (PAIRS, table("w", gaps=True), {"weights": "w"}, {"method": "pl"}),
    "lps with a covariate": (GIVEN, table("g"), {}, {"method": "lps", "se": False}),
    "a covariate": (GIVEN, table("g"), {}, {"method": "mle"}),
    "a real covariate": (REAL, table("z"), {}, {"method": "mle"}),
    "classes": (CLASSES, table(gaps=True), {}, {}),
    "classes in a survey": (CLASSES, table("w", "psu", "area"), SURVEY, {}),
    "classes with a covariate in a survey": (
        "given g : categorical\n" + CLASSES + "term G = cross(c, g)",
        table("g", "w", "psu", "area"),
        SURVEY,
        {"restarts": 2},
    ),
    "pl in a survey": (PAIRS, table("w", "psu", "area"), SURVEY, {"method": "pl"}),
    "a few long clusters": (PAIRS, table("town"), {"cluster": "town"}, {}),
    "a finite population": (
        PAIRS,
        table("psu", "area", "size"),
        {"cluster": "psu", "strata": "area", "fpc": "size"},
        {},
    ),
    "a domain": (PAIRS, table("psu", "g"), {"cluster": "psu", "where": {"g": [0, 1]}}, {"method": "pl"}),
    "strata alone": (PAIRS, table("w", "area"), {"weights": "w", "strata": "area"}, {}),
    "selection": (PAIRS, table(), {}, {"select": "ebic"}),
    "nodewise": (PAIRS, table("dead"), {}, {"select": "nodewise"}),
    "nodewise in a survey": (PAIRS, table("w", "psu", "area"), SURVEY, {"select": "nodewise"}),
    "selection in a survey": (PAIRS, table("w", "psu", "area"), SURVEY, {"select": "ebic"}),
}


def assert_same_fit(long, plain):
    frames = [fit.to_frame() for fit in (long, plain)]
    finite = (frames[1]["status"] != "infinite").to_numpy()
    assert long.converged and frames[0]["status"].to_list() == frames[1]["status"].to_list()
    # Rounding can move the end of a variable's lasso path by one point.
    tolerance = 5e-3 if plain.method == "nodewise" else 2e-4
    assert long.theta[finite] == pytest.approx(plain.theta[finite], abs=tolerance)
    assert frames[0]["se"].to_numpy() == pytest.approx(frames[1]["se"].to_numpy(), rel=1e-3, nan_ok=True)
    figures = [(fit.nobs, fit.llf, fit.deviance) for fit in (long, plain)]
    assert figures[0] == pytest.approx(figures[1], abs=50 * tolerance)


@pytest.mark.parametrize("case", CASES)
def test_a_fit_by_blocks_is_the_plain_fit_and_never_gathers_the_rows(case, monkeypatch):
    source, data, reading, options = CASES[case]
    plain = compile_model(source, data, **reading).fit(**options)
    with limited(long_patterns=200):
        model = compile_model(source, data, **reading)
        monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
        long = model.fit(**options)
    assert model._compiled.dataset.patterns.is_long
    assert_same_fit(long, plain)
    if "hidden" in source:
        assert long.classes().shares["se"].to_numpy() == pytest.approx(plain.classes().shares["se"], rel=1e-3)


@pytest.mark.parametrize("exponents", [(None, None, None), (2, -1, 0.7)])
@pytest.mark.parametrize(
    ("source", "data", "reading"),
    [(PAIRS, table(), {}), (GIVEN, table("g", "w", "psu", "area"), SURVEY), (CLASSES, table(), {})],
    ids=["pairs", "a covariate in a survey", "classes"],
)
def test_every_derivative_of_the_localized_risk_adds_up_over_blocks(source, data, reading, exponents):
    def figures():
        model = compile_model(source, data, **reading)
        risk = LocalizedPS(Sample(model._kernels, model._compiled.dataset.patterns), Exponents.of(*exponents))
        point = risk.at(theta := np.random.default_rng(0).normal(0, 0.2, risk.kernels.size))
        return point.value, point.gradient, point.product(theta), point.hessian(), score_covariance(risk, theta)

    with limited(long_patterns=200):
        by_blocks = figures()
    for long, plain in zip(by_blocks, figures(), strict=True):
        assert long == pytest.approx(plain, abs=1e-10)


def test_a_subsample_gives_the_sandwich_to_within_five_percent():
    rng = np.random.default_rng(0)
    data = np.logical_xor.accumulate(rng.random((60_000, 18)) < 0.45, axis=1) * 1
    with limited(long_patterns=8_000):
        model = compile_model(PAIRS, data)
        full = model.fit(method="pl")
        with limited(score_operations=0):
            rough = model.fit(method="pl")
    assert "of the patterns and within 5%" in " ".join(rough.summary().split())
    assert rough.bse == pytest.approx(full.bse, rel=0.05) and rough.bse != pytest.approx(full.bse, rel=1e-4)


def test_missing_cells_of_long_data_are_imputed_where_the_rows_lie(monkeypatch, limit):
    data = table("w", "psu", "area", gaps=True)
    exact = compile_model(PAIRS, data, **SURVEY).fit(method="mle")
    limit(long_patterns=200)
    model = compile_model(PAIRS, data, **SURVEY)
    monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
    filled = imputed(Sample(model._kernels, model._compiled.dataset.patterns))
    assert filled.is_long and not filled.has_gaps and filled.patterns.design.df == 297
    assert filled.n == pytest.approx(ROWS)
    theta = solve(likelihood(filled), Penalty.of(filled), exact.theta).theta
    assert np.abs(theta - exact.theta).max() < 0.6 * max(exact.bse.values())


def test_replicate_weights_stay_with_their_rows(monkeypatch, limit):
    data = table("w", *REPLICATES)
    # On long data the replicates go through the sandwich, which for the jackknife is that of its clusters.
    groups = {"group": np.argmin([data[name] for name in REPLICATES], axis=0)}
    clustered = compile_model(PAIRS, table("w") | groups, weights="w", cluster="group").fit()
    limit(long_patterns=200)
    model = compile_model(PAIRS, data, **JACKKNIFE)
    monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
    fit = model.fit()
    assert "t on 11 df" in " ".join(fit.summary().split())
    assert fit.theta == pytest.approx(clustered.theta, abs=1e-6) and fit.bse == pytest.approx(clustered.bse, rel=0.02)


def test_the_folds_of_a_long_survey_keep_its_clusters_whole(monkeypatch):
    data = table("w", "psu", "area")
    plain = compile_model(PAIRS, data, **SURVEY).fit(select="cv", ridge=True)
    with limited(long_patterns=200):
        model = compile_model(PAIRS, data, **SURVEY)
        sides = [[side.gathered for side in both] for both in long_folds(model._compiled.dataset.patterns, 5, 0)]
        clusters = [[set(side.design.cluster) for side in both] for both in sides]
        assert all(len(held_out) == 60 and len(others | held_out) == 300 for others, held_out in clusters)
        assert sum(held_out.total for _, held_out in sides) == pytest.approx(ROWS)
        monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
        assert model.fit(select="cv", ridge=True).theta[9:] == pytest.approx(plain.theta[9:], abs=0.08)


def test_each_row_of_long_data_is_in_one_fold_and_cross_validation_gathers_none(monkeypatch):
    plain = compile_model(PAIRS, table()).fit(select="cv", ridge=True)
    with limited(long_patterns=200):
        model = compile_model(PAIRS, table())
        patterns = model._compiled.dataset.patterns
        sides = [
            [Counter(dict(zip(map(bytes, s.rows.states), s.counts, strict=True))) for s in both]
            for both in long_folds(patterns, 5, 0)
        ]
        whole = sum((held_out for _, held_out in sides), Counter())
        assert whole.total() == ROWS and all(others + held_out == whole for others, held_out in sides)
        assert [held_out.total() for _, held_out in sides] == pytest.approx([ROWS / 5] * 5, abs=70)
        monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
        assert model.fit(select="cv", ridge=True).theta[9:] == pytest.approx(plain.theta[9:], abs=0.05)
        assert np.count_nonzero(model.fit(select="cv").theta[9:]) > 30


def test_a_long_table_gets_the_same_scores_and_predictions_block_by_block(scratch, command, monkeypatch):
    data = pd.DataFrame(table("g", gaps=True) | {"id": [f"p{i}" for i in range(ROWS)]})
    # Whole blocks have no given value, and only the last rows lack x1.
    data.loc[:450, "g"], data.loc[: ROWS - 9, "x1"] = np.nan, data["x1"].fillna(0)
    data.to_csv("rows.csv", index=False)
    compile_model(GIVEN, data.drop(columns="id")).fit().save("fit.json")
    commands = [("predict", "fit.json", "rows.csv"), ("score", "fit.json", "rows.csv", "--rows")]
    whole, score = [command(*each) for each in commands], command("score", "fit.json", "rows.csv")
    monkeypatch.setattr("lpsdsl.data.sources.text.table.BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr("lpsdsl.data.blocks.UNMERGED_CELLS", 1)
    with limited(long_patterns=200):
        assert read_in_order("rows.csv", load_fit("fit.json")._core.compiled.variables, may_stream=True).stream
        for each, expected in zip(commands, whole, strict=True):
            streamed = command(*each)
            pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(run.out)) for run in (streamed, expected)))
            assert streamed.err == expected.err
        monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
        assert command("score", "fit.json", "rows.csv").out == score.out


def test_fits_of_one_long_table_can_be_compared_and_those_of_another_cannot():
    data = table("g")
    other = data | {"g": np.roll(data["g"], 1)}
    with limited(long_patterns=200):
        plain = compile_model(PAIRS.replace("binary", 'binary except "g"'), data).fit()
        given, shuffled = (compile_model(GIVEN, each).fit() for each in (data, other))
        backward = compile_model(GIVEN, {name: column[::-1] for name, column in data.items()}).fit()
        assert len(compare(plain, given)) == len(compare(given, backward)) == 2
        with pytest.raises(DataError):
            compare(given, shuffled)


def test_look_ups_agree_with_the_matrix_products():
    source = "visible x[11] : spin\nvisible y[4] : categorical(3)\nvisible z[2] : 1..5\nterm b = each(x, y, z)\n"
    kernels = compile_model(source + "term J = pairs(x, y, z)\nfix J[x1, x11] = 0.4")._kernels
    rng = np.random.default_rng(0)
    rows, theta = Rows(rng.integers(kernels.sizes, size=(50, 17)).astype(np.int8)), rng.normal(size=kernels.size)
    looked_up, multiplied, weights = (
        PairTables.of(kernels).at(rows, theta),
        kernels.psi.on(rows).at(theta),
        rng.random(50),
    )
    assert looked_up.values == pytest.approx(multiplied.values)
    assert looked_up.pull(weights) == pytest.approx(multiplied.pull(weights))


@pytest.mark.parametrize("highs", [[1] * 70, [0, 5, 1, 200, 1, 3], [1, 70_000, 2]])
def test_packing_loses_nothing_and_merging_counts_equal_rows(highs):
    rng = np.random.default_rng(0)
    states = rng.integers([-1] + [0] * (len(highs) - 1), np.add(highs, 1), (40, len(highs)))[rng.integers(40, size=300)]
    layout, counts = Layout.of(Rows(states)), rng.integers(0, 300, 300).astype(float)
    assert np.array_equal(layout.unpack(layout.pack(states)), states)
    pieces = Shard(layout, layout.pack(states), counts).dealt(np.arange(300), 3)
    merged_here, expected = merged(pieces).unpacked(), Patterns.of(Rows(states), counts)
    order = np.lexsort(merged_here.rows.states.T[::-1])
    assert np.array_equal(merged_here.rows.states[order], expected.rows.states)
    assert np.array_equal(merged_here.counts[order], expected.counts)


@pytest.mark.parametrize(
    ("source", "data", "design"),
    [
        (PAIRS, table(), {}),
        (GIVEN, table("g", "w", "psu", "area"), SURVEY),
        (CLASSES + "prior W ~ normal(0, 3)", table(), {}),
    ],
    ids=["plain", "a covariate in a survey", "hidden"],
)
def test_mcmle_sums_the_statistics_of_all_rows_and_never_gathers_them(source, data, design, limit, monkeypatch):
    exact = compile_model(source, data, **design).fit(method="mle")
    limit(long_patterns=200, likelihood_terms=0, likelihood_terms_per_row=0)
    model = compile_model(source, data, **design)
    monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
    sampled, errors = model.fit(method="mcmle"), np.sqrt(np.diag(exact.cov_params()))
    assert sampled.converged and np.abs((sampled.theta - exact.theta) / errors).max() < 0.7
    assert np.sqrt(np.diag(sampled.cov_params())) == pytest.approx(errors, rel=0.2)
    assert sampled.llf == pytest.approx(exact.llf, abs=15)


@pytest.mark.parametrize("method", ["pl", "rm", "mle"])
def test_every_derivative_of_a_mean_over_rows_adds_up_over_blocks(method):
    def figures():
        model = compile_model(CLASSES, table())
        risk = minimising(method, FitOptions()).objective(Sample(model._kernels, model._compiled.dataset.patterns))
        point = risk.at(theta := np.random.default_rng(0).normal(0, 0.2, risk.kernels.size))
        return point.value, point.gradient, point.product(theta), point.hessian(), risk.reference_hessian()

    plain = figures()
    with limited(long_patterns=200):
        for by_blocks, at_once in zip(figures(), plain, strict=True):
            assert by_blocks == pytest.approx(at_once, abs=1e-10)

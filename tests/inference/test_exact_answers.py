"""Every exact answer, on every kind of model, against brute force."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inference.small_models import KINDS, columns_of, given_of, random_rows, seen

from lpsdsl import compile_model

each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@each_kind
def test_log_z(kind):
    truth = kind.distribution()
    log_z = pickle.loads(pickle.dumps(truth.log_z(kind.given)))
    assert log_z == pytest.approx(math.log(kind.weights(truth).sum()))
    assert (log_z.exact, log_z.se) == (True, 0)


@each_kind
def test_score_sums_out_missing_cells(kind):
    truth, rows = kind.distribution(), random_rows(kind, 30, 1, gaps=0.2)
    logs = [
        math.log(kind.weights(truth, **seen(row)).sum() / kind.weights(truth, **given_of(kind, row)).sum())
        for row in rows
    ]
    counts = np.arange(1, 31)
    assert truth.score(columns_of(rows), counts) == pytest.approx(np.average(logs, weights=counts))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(sorted(KINDS)), st.data())
def test_any_query(name, data):
    kind = KINDS[name]
    truth = kind.distribution(data.draw(st.integers(0, 9)), scale=2)
    labels = data.draw(st.permutations(list(kind.domains)))
    asked = labels[: data.draw(st.integers(1, 3))]
    held = {label: data.draw(st.sampled_from(kind.domains[label])) for label in labels[len(asked) :][::2]}
    table = truth.query(*asked, given=kind.given | held)
    assert table.columns == [*asked, "probability", "se"]
    assert len(table) == math.prod(len(kind.domains[label]) for label in asked)
    for row in table.to_dicts():
        assert row["probability"] == pytest.approx(kind.chance(truth, {label: row[label] for label in asked}, **held))


@each_kind
@pytest.mark.parametrize("completions", [256, 1], ids=["listed", "eliminated"])
def test_predict(kind, completions, limit):
    limit(completions=completions)
    truth, rows = kind.distribution(), random_rows(kind, 25, 2, gaps=0.4)
    for row, predicted in zip(rows, truth.predict(columns_of(rows)).to_dicts(), strict=True):
        for label, values in kind.domains.items():
            chances = [
                float(row[label] == value) if label in seen(row) else kind.chance(truth, {label: value}, **seen(row))
                for value in values
            ]
            assert chances[values.index(predicted[label])] == pytest.approx(max(chances))
            for value, chance in list(zip(values, chances, strict=True))[len(values) == 2 :]:
                assert predicted[f"{label}={value}"] == pytest.approx(chance, abs=1e-12)


def test_predict_a_column_that_is_left_out():
    kind = KINDS["spins"]
    truth = kind.distribution()
    predicted = truth.predict({"a": [1], "b": [-1], "d": [1]})
    assert predicted.columns == ["c", "c=1"]
    assert predicted["c=1"][0] == pytest.approx(kind.chance(truth, {"c": 1}, a=1, b=-1, d=1))


@each_kind
def test_residuals(kind):
    truth, rows = kind.distribution(), random_rows(kind, 40, 3, gaps=0.1)
    tables = truth.residuals(columns_of(rows))
    assert tables.exact and list(tables.statistics["name"]) == list(truth.params)
    observed = np.mean([kind.mean(truth, **seen(row)) for row in rows], axis=0)
    fitted = np.mean([kind.mean(truth, **given_of(kind, row)) for row in rows], axis=0)
    assert tables.statistics["observed"].to_numpy() == pytest.approx(observed)
    assert tables.statistics["fitted"].to_numpy() == pytest.approx(fitted)
    if kind.given:
        assert tables.cells is None
        return
    cells = tables.cells.select(*kind.visible).to_dicts()
    chances = np.array([kind.chance(truth, cell) for cell in cells])
    agree = np.array([[seen(row).items() <= cell.items() for cell in cells] for row in rows])
    counts, expected = (agree * chances / (agree @ chances)[:, None]).sum(axis=0), len(rows) * chances
    assert tables.pearson == pytest.approx(((counts - expected) ** 2 / expected).sum())
    if tables.active is not None:
        active = [sum(value == 1 for value in cell.values()) for cell in cells]
        assert tables.active["fitted"].to_numpy() == pytest.approx(np.bincount(active, chances))
        assert tables.active["observed"].to_numpy() == pytest.approx(np.bincount(active, counts) / len(rows))


@pytest.mark.parametrize("sampled", [False, True])
def test_cells_that_are_missing_at_random_leave_no_residual(sampled, limit):
    truth = compile_model("visible x[4] : binary\nterm b = each(x)\nterm J = pairs(x)").with_params([-2] * 4 + [1] * 6)
    rows = truth.sample(4_000, seed=0).to_numpy().astype(float)
    rows[rows[:, 0] == 1, 1] = rows[rows[:, 0] == 0, 2] = np.nan
    if sampled:
        limit()
    tables = truth.residuals(rows, order=3)
    assert tables.active["observed"].to_numpy() == pytest.approx(tables.active["fitted"].to_numpy(), abs=0.02)
    assert tables.triplets["residual"].abs().max() < 3 and (sampled or tables.pearson < 25)


def test_a_residual_is_in_standard_deviations():
    coin = compile_model("visible a : binary\nterm t = a").with_params([math.log(1 / 4)])
    tables = coin.residuals({"a": [0, 1]}, counts=[72, 28])
    assert tables.statistics["residual"][0] == pytest.approx((28 - 20) / math.sqrt(100 * 0.2 * 0.8))


@each_kind
@pytest.mark.parametrize("listed", [1 << 20, 8], ids=["listed", "by moments"])
def test_kl(kind, listed, limit):
    limit(listed_rows=listed)
    first, second = kind.distribution(1), kind.distribution(2)
    cells = {tuple((label, state[label]) for label in kind.visible) for state in kind.states()}
    p, q = (np.array([kind.chance(each, dict(cell)) for cell in cells]) for each in (first, second))
    assert first.kl(second, given=kind.given) == pytest.approx(p @ np.log(p / q))


@pytest.mark.parametrize("listed", [1 << 20, 8], ids=["listed", "by moments"])
def test_kl_matches_variables_and_levels_by_name(listed, limit):
    limit(listed_rows=listed)
    one = compile_model("visible a, b : spin\nvisible c : {x, y, z}\nterm t = a * b, c == y, (c == z) * a")
    other = compile_model(
        "visible c : {y, z, x}\nvisible b, a : binary\nterm t = a, b, a * b, c == y, c == z, (c == z) * a"
    )
    first = one.with_params([0.5, 1.0, 0.3])
    assert first.kl(other.with_params([-1, -1, 2, 1, -0.3, 0.6])) == pytest.approx(0, abs=1e-12)
    assert first.kl(other.with_params([-1, -1, 2, 0, -0.3, 0.6])) > 0.05


def test_kl_of_long_chains_is_exact():
    chain = compile_model("visible s[200] : spin\nterm J = sum(grid(s))")
    divergence = chain.with_params([0.8]).kl(chain.with_params([0.3]))
    assert divergence.exact
    assert divergence == pytest.approx(199 * (0.5 * math.tanh(0.8) + math.log(math.cosh(0.3) / math.cosh(0.8))))

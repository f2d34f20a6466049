"""The commands as a user runs them."""

import csv
import io
import json
import math
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from fits import quiet

from lpsdsl import DataError, FitError, compare, compile_model, load_fit
from lpsdsl.outputs.spreadsheet import append_columns, write_csv

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIRWISE = "visible x[4] : spin\nterm b = each(x)\nterm J = pairs(x)\n"
CONDITIONAL = "given age : real\nvisible a, b : binary\nterm t = a, a * b, age * b\nprior t ~ normal(0, 1)\n"
ADMISSIONS = "visible Dept, Gender, Admit : categorical\n"


@pytest.fixture
def files(run):
    Path("known.bm").write_text(PAIRWISE + "fix b = 0.2\nprior J ~ laplace(0, 0.3)\n")
    Path("free.bm").write_text(PAIRWISE)
    Path("given.bm").write_text(CONDITIONAL)
    Path("gap.csv").write_text("age,note\n1.5,x\n,y\n-2,z\n")
    run("sample known.bm -n 1000 --seed 1 -o rows.csv --save-truth truth.json")
    run("sample given.bm -n 5 --given age=2 -o given.csv --save-truth given.json")


def admissions(terms, method="mle", declarations=ADMISSIONS, **options):
    return compile_model(declarations + terms, EXAMPLES / "admissions.csv", counts="count").fit(None, method, **options)


def test_simulate_fit_and_score(run, files):
    truth = load_fit("truth.json")
    assert (truth.method, truth.nobs, truth.params["b[x1]"]) == ("truth", 0, 0.2) and truth.summary()
    run("fit free.bm rows.csv --method mle -o fit.json")
    fit = load_fit("fit.json")
    assert all(abs(fit.params[name] - value) < 4 * fit.bse[name] for name, value in truth.params.items())
    score = json.loads(run("score fit.json rows.csv --json")[0])
    assert score["n"] * score["mean_log_likelihood"] == pytest.approx(fit.llf)
    assert (score["exact"], score["log_z_se"], score["log_z"]) == (True, 0, pytest.approx(fit.log_z()))
    pseudo = fit.model.objective("rows.csv", "pl").risk(fit.theta)
    assert score["mean_pseudo_log_likelihood"] == pytest.approx(-pseudo)
    assert f"{truth.score('rows.csv'):.4f} per row" in run("score truth.json rows.csv")[0]


def test_a_reported_seed_and_the_saved_truth_repeat_the_rows(run, files):
    rows, notice = run("sample known.bm -n 50 --save-truth again.json")
    seed = re.search(r"--seed (\d+)", notice)[1]
    assert run(f"sample known.bm -n 50 --seed {seed}")[0] == rows == run(f"sample again.json -n 50 --seed {seed}")[0]
    assert rows != run("sample again.json -n 50")[0]


def test_weights_are_drawn_from_their_priors(run):
    Path("m.bm").write_text(
        "visible x[600] : spin\nterm b = each(x)\nterm J = grid(x)\nprior b ~ normal(1, 2)\nprior J ~ laplace(-1, 0.1)"
    )
    run("sample m.bm -n 1 --seed 0 --save-truth truth.json")
    b, coupling = np.split(load_fit("truth.json").theta, [600])
    assert (b.mean(), b.std()) == pytest.approx((1, 2), abs=0.25)
    assert (coupling.mean(), np.abs(coupling + 1).mean()) == pytest.approx((-1, 0.1), abs=0.02)


def test_large_samples_come_in_blocks(run, files, monkeypatch):
    monkeypatch.setattr("lpsdsl.inference.sampler.BLOCK_CELLS", 512)
    for line in ("truth.json", "truth.json --thin 1", "given.json gap.csv --missing drop"):
        lines = run(f"sample {line} -n 1501")[0].splitlines()
        assert len(lines) == 1502 and lines.count(lines[0]) == 1


def test_given_values_from_a_file(run, files):
    document = json.loads(run("sample given.json gap.csv --missing drop --json")[0])
    assert [row["age"] for row in document["rows"]] == [1.5, -2] and document["exact"]
    Path("counted.csv").write_text("age,k\n1,3\n2,0\n3,1\n")
    document = json.loads(run("sample given.bm counted.csv --counts k --given a=yes --json")[0])
    assert sorted((row["age"], row["a"]) for row in document["rows"]) == [(1, 1), (1, 1), (1, 1), (3, 1)]


def test_query_and_predict_agree(run, files):
    table = json.loads(run("query truth.json x2 --given x1=-1 --given x3=1 --json")[0])["table"]
    Path("some.csv").write_text("x3,x2,x1\n1,,-1\n")
    [row] = csv.DictReader(io.StringIO(run("predict truth.json some.csv")[0]))
    assert table[1]["cell"] == {"x2": "1"} and float(row["x2=1"]) == pytest.approx(table[1]["probability"])
    assert f"{table[1]['probability']:.6f}" in run("query truth.json x2 --given x1=-1 --given x3=1")[0]


def test_predict_leaves_rows_without_given_values_empty(run, files):
    output, errors = run("predict given.json gap.csv --json")
    assert [row["a=1"] is None for row in json.loads(output)["rows"]] == [False, True, False]
    assert "1 of 3 rows lack a given variable (age)" in errors


@quiet
def test_the_readers_remarks_are_passed_on(run):
    rows = {"sleep": [0, 1, 0, 1, 1], "mood": [0, 0, 1, 1, 1], "age": [1, 2, 2, 1, 3]}
    source = "visible sleep, mood : binary\ngiven age : real\nterm t = sleep * mood, age * mood"
    compile_model(source, rows).fit(method="mle").save("fit.json")
    Path("typo.csv").write_text("slep,mood,age,count\n1,,1,5\n")
    output, errors = run("predict fit.json typo.csv --json")
    assert [warning["code"] for warning in json.loads(output)["warnings"]] == ["unknown-column"]
    assert "not read: `slep`, `count`" in errors and "did you mean `sleep`" in errors
    assert "[unread-counts]" in run("sample fit.json typo.csv")[1]
    Path("mixed.csv").write_text("sleep,mood,age,note\nyes,,1,x\n0,1,1,x\n")
    for name in ("predict", "score", "residuals"):
        errors = run(f"{name} fit.json mixed.csv")[1]
        assert "[mixed-spellings]" in errors and "note: not read: `note`" in errors


@quiet
def test_answers_that_may_rest_on_where_the_solver_stopped_warn():
    def codes(ask):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            ask()
        return [warning.message.code for warning in caught]

    seen, unseen = {"a": [0, 0, 1, 0], "b": [0, 1, 0, None], "g": [0] * 4}, {"a": [1], "b": [1]}
    fit = compile_model("visible a, b : binary\nterm t = a, b, a * b", seen).fit(method="mle", missing="marginalize")
    for ask in (
        lambda: fit.score(unseen),
        lambda: fit.predict({"a": [1]}),
        lambda: fit.query("b", given={"a": 1}),
        lambda: fit.sample(1, given={"a": 1}),
    ):
        assert codes(ask) == ["no-finite-estimate"]
    assert not codes(lambda: (fit.score(seen), fit.predict(seen), fit.query("a"), fit.sample(1)))
    aliased = compile_model("visible a : binary\ngiven g : binary\nterm t = a, a * g", seen).fit(method="mle")
    assert codes(lambda: aliased.query("a", given={"g": 1})) == ["not-identified"]


@quiet
def test_a_saved_fit_repeats_that_it_did_not_converge(run):
    admissions("term u = all(Dept, Gender)", max_iter=1).save("fit.json")
    Path("row.csv").write_text("Dept,Gender,Admit\nA,,Admitted\nB,Male,Rejected\n")
    for line in ("score fit.json row.csv", "predict fit.json row.csv", "query fit.json Dept", "sample fit.json -n 1"):
        assert [warning["code"] for warning in json.loads(run(line, "--json")[0])["warnings"]] == ["not-converged"]


def test_a_number_with_two_meanings_is_not_guessed():
    truth = compile_model("visible a : binary\nvisible b : binary {1, 2}\nterm t = a * b").with_params([math.log(3)])
    assert [truth.query("a", given={"b": b})["probability"][1] for b in (1, 2)] == pytest.approx([0.5, 0.75])
    with pytest.raises(FitError, match="takes `1`, `2`, not `0`"):
        truth.query("a", given={"b": 0})


def test_a_dict_of_given_values_may_mix_columns_and_single_values():
    truth = compile_model(CONDITIONAL).with_params([-30, 0, 30])
    rows = truth.sample(seed=0, given={"age": [-1, 1], "a": 1})
    assert rows.rows() == [(-1, 1, 0), (1, 1, 1)]


def test_the_published_admissions_models(run):
    """Deviances of 21.736 on 6 and 20.204 on 5 degrees of freedom, for the data of Bickel et al. (1975)."""
    admissions("term u = all(Dept, Gender), all(Dept, Admit)").save("small.json")
    admissions("term u = each(Dept, Gender, Admit), pairs(Dept, Gender, Admit)").save("large.json")
    large, small = json.loads(run("compare large.json small.json --json")[0])["fits"]
    assert (large["against"], large["lr_df"], small["against"]) == ("small.json", 1, None)
    assert large["lr"] == pytest.approx(21.736 - 20.204, abs=0.002)
    assert large["p_value"] == pytest.approx(math.erfc(math.sqrt(large["lr"] / 2)))
    assert "1.531" in run("compare large.json small.json")[0]
    data = str(EXAMPLES / "admissions.csv")
    assert "on 6 degrees of freedom" in run("residuals small.json --counts count", data)[0]
    part = json.loads(run("residuals small.json --counts count --where Dept=A --json", data)[0])
    assert part["df_resid"] is None and sum(cell["fitted"] for cell in part["cells"]) == pytest.approx(933)


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        ("visible x[4] : spin\nterm K = sum(pairs(x))", PAIRWISE, 9),
        ("visible x[4] : binary\nterm J = x[1] * x[2]", PAIRWISE, 9),
        ("visible x[4] : binary\nterm J = x[1] * x[2]", "visible x[4] : spin\nterm J = pairs(x)", None),
        ("visible x[4] : spin\nterm J = x[1] * x[2] * x[3]", PAIRWISE, None),
        (PAIRWISE + "fix J = 0.3", PAIRWISE, 6),
        (PAIRWISE + "fix J = 0.3", PAIRWISE + "fix J[x1, x2] = 0", None),
        (PAIRWISE + "fix J = 0.3", "visible x[4] : spin\nterm b = each(x)\nterm K = sum(pairs(x))", 1),
        ("visible x[4] : spin\nterm b = sum(x)", "visible x[4] : spin\nterm b = x[1] + x[2], x[2] + x[3], x[4]", None),
        (PAIRWISE + "fix J = 0", PAIRWISE + "prior J ~ normal(0, 1)", None),
    ],
)
def test_nesting_is_judged_by_the_span_of_the_statistics(smaller, larger, df):
    rows = np.random.default_rng(0).integers(2, size=(400, 4))
    comparison = compare(*(compile_model(source, rows).fit(method="mle") for source in (smaller, larger)))
    assert comparison["lr_df"].to_list() == [None, df]


def test_a_model_that_ignores_a_given_variable_is_nested_in_one_that_uses_it():
    small = admissions("term u = Admit", declarations="visible Admit : categorical\n")
    large = admissions(
        "term u = Admit, Admit * Dept", declarations="visible Admit : categorical\ngiven Dept : categorical\n"
    )
    assert compare(small, large)["lr_df"].to_list() == [None, 5]


def test_compare_estimates_a_missing_likelihood_only_from_the_fitted_data(run):
    rows = np.random.default_rng(0).integers(2, size=(600, 30))
    np.savetxt("rows.csv", rows, "%d", ",")
    source = "visible x[30] : spin\nterm b = sum(x)\n"
    compile_model(source, "rows.csv").fit(method="mle").save("plain.json")
    compile_model(source + "term J = sum(pairs(x))", "rows.csv").fit(method="pl").save("dense.json")
    assert "--data" in run("compare plain.json dense.json")[0]
    plain, dense = compare("plain.json", "dense.json", data="rows.csv").to_dicts()
    assert 0 < dense["log_likelihood_se"] < 5 and dense["aic"] is None and dense["p_value"] is None
    assert dense["log_likelihood"] == pytest.approx(plain["log_likelihood"], abs=3 + 3 * dense["log_likelihood_se"])
    with pytest.raises(DataError, match="other rows"):
        compare("plain.json", "dense.json", data=rows[1:])


def test_compare_refuses_different_data():
    rows, model = np.random.default_rng(0).integers(2, size=(400, 4)), compile_model(PAIRWISE)
    with pytest.raises(DataError, match="400 and 399 rows"):
        compare(model.fit(rows, "mle"), model.fit(rows[1:], "mle"))
    with pytest.raises(DataError, match="other values"):
        compare(model.fit(rows, "mle"), model.fit(1 - rows, "mle"))


def test_compare_refuses_a_covariate_with_other_values_but_not_with_another_domain():
    rng = np.random.default_rng(0)
    y, dose = rng.integers(2, size=300), rng.integers(8, 12, size=300)

    def fit(domain, values):
        source = f"visible y : binary\ngiven dose : {domain}\nterm b = y\nterm w = cross(y, dose)"
        return compile_model(source, {"y": y, "dose": values}).fit(method="mle")

    without, linear = compile_model("visible y : binary\nterm b = y", {"y": y}).fit(method="mle"), fit("real", dose)
    assert compare(without, linear, fit("categorical", dose))["lr_df"].to_list()[1] == 1
    for changed in (np.log(dose), dose[::-1]):
        with pytest.raises(DataError, match="other values in the given column `dose`"):
            compare(without, linear, fit("real", changed))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample free.bm -n 5", "no values to draw rows from for the weights of `b`, `J`"),
        ("sample truth.json", "how many rows"),
        ("sample truth.json -n 0", "at least 1"),
        ("sample truth.json -n 5 --thin 0", "--thin must be"),
        ("sample truth.json -n 5 --seed -1", "seed must be"),
        ("sample truth.json -n 5 --save-truth t.json", "goes with a model"),
        ("sample truth.json -n 5 --with-hidden", "has none"),
        ("sample truth.json -n 5 -o truth.json", "also an input"),
        ("sample truth.json -n 5 --sep ;", "none is given"),
        ("sample truth.json rows.csv", "the model declares none"),
        ("sample given.json -n 5", "conditional on `age`"),
        ("sample given.json gap.csv", "1 of 3 rows lack `age`"),
        ("sample given.json -n 5 --given age=old", "takes a finite number"),
        ("query given.json a --given age=1e308", "over the limit of 1e+15"),
        ("query truth.json x11", "did you mean `x1`"),
        ("query truth.json x", "is an array"),
        ("query truth.json x1 x1", "named twice"),
        ("query truth.json x1 --given x1=1", "both asked for and given"),
        ("query truth.json x1 --given x2=7", "takes `-1`, `1`, not `7`"),
        ("query truth.json x1 --given x2=1 x3=1", "--given x3=1"),
        ("query truth.json x1 --given x2=1 --given x2=-1", "two values"),
        ("query given.json age", "declared `given`"),
        ("query given.json a", "conditional on `age`"),
        ("predict truth.json rows.csv", "nothing to predict"),
        ("score truth.json given.csv", "no column"),
        ("score truth.json rows.csv --missing guess", "--missing is one of"),
        ("score free.bm rows.csv", "not a saved fit"),
        ("compare truth.json", "two or more"),
        ("compare truth.json truth.json", "fitted to no data"),
    ],
)
def test_mistakes_are_named(run, files, line, message):
    output, errors = run(line, status=2)
    assert message in errors and not output


def test_mistakes_in_python_are_named():
    plain = compile_model("visible x[30] : spin\nterm b = sum(x)").with_params([0.1])
    with pytest.raises(FitError, match="over the limit"):
        plain.query(*(f"x{i}" for i in range(1, 31)))
    with pytest.raises(FitError, match="not declared as one"):
        plain.log_z({"x1": 1})
    with pytest.raises(FitError, match="only one of the models has"):
        plain.kl(compile_model(PAIRWISE).with_params(np.zeros(10)))


def test_no_cell_runs_in_a_spreadsheet():
    cells = ["=1+1", "+a", "-b", "@c", "\td", "\re", "-1", "+2.5e3", "a;=b", 'say "x"', -1.5, None, math.nan]
    by_row, by_column = io.StringIO(), io.StringIO()
    write_csv(by_row, cells, ())
    append_columns(by_column, [[cell] for cell in cells])
    assert by_row.getvalue() == by_column.getvalue() and '"a;=b"' in by_row.getvalue()
    [read] = csv.reader(io.StringIO(by_row.getvalue(), newline=""))
    assert read == ["'" + cell for cell in cells[:6]] + cells[6:10] + ["-1.5", "", ""]


@pytest.mark.parametrize(
    "declarations",
    [
        'visible a : {"+", "-x", "=1+1", "@y", "a;b"} from "=cmd"\nvisible b : binary {"-", "+"} from "-b"',
        'visible a : categorical from "=cmd"\nvisible b : categorical from "-b"',
        "visible a[*] : categorical",
    ],
)
def test_guarded_samples_are_fitted_again_unchanged(run, declarations):
    data = {"=cmd": ["+", "-x", "=1+1", "@y", "a;b"] * 4, "-b": ["-", "+"] * 10}
    source = f"{declarations}\nterm t = each({'a' if '*' in declarations else 'a, b'})"
    first = compile_model(source, data).fit(method="mle")
    first.save("fit.json")
    run("sample fit.json -n 300 --seed 0 -o rows.csv")
    assert Path("rows.csv").read_text().startswith("'=cmd,'-b\n")
    again = compile_model(source, "rows.csv").fit(method="mle")
    assert again.params == pytest.approx(first.model.fit(first.sample(300, seed=0), "mle").params)
    assert first.score("rows.csv") == pytest.approx(first.score(first.sample(300, seed=0)))

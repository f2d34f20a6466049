"""Follows the advice of warnings and errors as it is written: the trouble must go, and the other estimates stand."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAIRS = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"
SCORES = "visible x[*] : 1..5\nterm t[i, k] = x[i] == k for i in x, k in 2..5\nterm J = pairs(x)\n"
CLASSES = "visible x[*] : binary\nhidden c : categorical({})\nterm b = each(x, c)\nterm W = cross(x, c)\n"


def chain(width=4, rows=600, coupling=1.0, values=(0, 1), own=lambda x: 0 * x):
    """Exact draws of x1 - x2 - …, with `coupling` on each product of neighbours."""
    cells = np.array(list(itertools.product(values, repeat=width)))
    centred = cells - np.mean(values)
    weights = np.exp(coupling * (centred[:, 1:] * centred[:, :-1]).sum(axis=1) + own(centred).sum(axis=1))
    drawn = np.random.default_rng(0).choice(cells, rows, p=weights / weights.sum())
    return pd.DataFrame(drawn, columns=[f"x{i + 1}" for i in range(width)])


ROWS = chain()
LIKERT = chain(4, 1500, 1.0, range(1, 6), lambda x: -1.3 * x**2 + 0.4 * (x == 1))
TABLE = ROWS.value_counts().reset_index()
GAPS = ROWS.mask(np.arange(600)[:, None] % 8 == np.arange(4))
GROUPS = ROWS.assign(g=np.arange(600) % 2)
NAMED = PAIRS.replace("binary", 'binary from "x*"')
RULED = PAIRS + "require sum(x) == 2\nfix b[x1] = 0\nfix J = 0\n"


def estimates(result):
    return {p["name"]: p for p in json.loads(result.out)["parameters"] if p["status"] == "estimated"}


def followed(advice, model, line):
    """The model and the options, once a statement is added, or an option is set."""
    if not advice.startswith("--"):
        return f"{model}\n{advice}\n", line
    return model, re.sub(rf"{advice.split()[0]} \S+", "", line).strip() + " " + advice


# The trouble; the model, data and options that meet it; and where the message has its advice.
STATEMENT, OPTION = r"`(prior [^`]*)`", r"(?:[Uu]se|Try) `?(--[a-z-]+ \w+)"
AS_WRITTEN = [
    ("no-finite-estimate", SCORES, LIKERT[LIKERT.x4 < 5], "", STATEMENT),
    ("no-finite-estimate", SCORES, LIKERT[LIKERT.x4 > 1], "", STATEMENT),
    ("no-finite-estimate", PAIRS, ROWS[ROWS.x1 + ROWS.x4 < 2], "", STATEMENT),
    ("no-finite-estimate", PAIRS, ROWS[ROWS.x1 + ROWS.x4 > 0], "--method pl", STATEMENT),
    ("not-identified", SCORES + "term b = each(x)", LIKERT, "", STATEMENT),
    ("open-interval", PAIRS, ROWS[(ROWS.x1 + ROWS.x4 < 2) | (ROWS.index < 6)], "--bootstrap 100", STATEMENT),
    ("sparse-patterns", PAIRS, chain(9, 300), "--method lps", OPTION),
    ("sparse-patterns", PAIRS, chain(14, 200), "--method halo", OPTION),
    ("poor-approximation", PAIRS, chain(5, 3000, 3.0), "--method mf", OPTION),
    ("few-rows", PAIRS, chain(10, 60), "", OPTION),
    ("few-replicates", PAIRS, chain(2), "--bootstrap 20 --method pl", OPTION),
    ("few-subsamples", PAIRS, chain(3), "--stability 20 --method pl", OPTION),
    ("few-permutations", NAMED, GROUPS.iloc[:60, 2:], "contrast m.bm d.csv --by g --permutations 9", OPTION),
    ("have missing cells", PAIRS, GAPS, "--missing error", OPTION),
    ("cannot sum out", PAIRS, GAPS, "--missing marginalize --method mf", OPTION),
    ("one variable", RULED, ROWS[ROWS.sum(axis=1) == 2], "--method pl", OPTION),
    ("nodewise", SCORES, LIKERT, "--select nodewise", OPTION),
]


@pytest.mark.parametrize(("trouble", "model", "data", "line", "where"), AS_WRITTEN, ids=[c[0] for c in AS_WRITTEN])
def test_advice_as_it_is_written(run_on, trouble, model, data, line, where):
    before = run_on(model, data, line)
    message = next(part for part in before.err.split("warning ") if trouble in part)
    advice = re.search(where, " ".join(message.split()))[1]
    model, line = followed(advice, model, line)
    after = run_on(model, data, line)
    assert after.status == 0 and trouble not in after.err
    if where == STATEMENT and trouble != "open-interval":
        old, new = estimates(before), estimates(after)
        assert old and all(abs(new[name]["estimate"] - p["estimate"]) < 0.25 * p["se"] for name, p in old.items())


ODD = ROWS.astype(object).assign(x1=ROWS.x1.mask(ROWS.index < 5, 9))
LEVELS = PAIRS.replace("binary", "categorical")
WEIGHED = ROWS.assign(weight=np.linspace(0.5, 1.7, 600))
STRATA = ROWS.assign(s=np.arange(600) // 599)
# The words of the advice; the model, data and options that meet it; and the options or model that follow it.
IN_WORDS = [
    ("name it with --counts", NAMED, TABLE, "", "--counts count"),
    ("name it with --counts", LEVELS, TABLE, "", "--counts count"),
    ("name it with --weights", NAMED, WEIGHED, "", "--weights weight"),
    ("name it with --weights instead", NAMED, WEIGHED, "--counts weight", "--weights weight"),
    ("give them with --weights", NAMED, WEIGHED, "--counts weight --select cv", "--weights weight --select cv"),
    (
        "except",
        LEVELS,
        ROWS.assign(id=np.arange(600) % 3),
        "",
        LEVELS.replace("categorical", 'categorical except "id"'),
    ),
    ("except", PAIRS, ROWS.assign(age=np.arange(600)), "", PAIRS.replace("binary", 'binary except "age"')),
    ("name it with --na", PAIRS, ODD, "", "--na 9"),
    ("leave out --strata", NAMED, STRATA, "--strata s", ""),
    ("Raise --max-iter", PAIRS, ROWS, "--method mle --max-iter 1", "--method mle --max-iter 50"),
    ("Use `--method pl`", PAIRS + "fix J[x1, x4] = 0", ROWS, "--method pmm", "--method pl"),
    ("Add a term such as `pairs", PAIRS.rpartition("term J")[0], ROWS, "--select ebic", PAIRS),
    ("Remove that prior", PAIRS + "prior J ~ laplace(0, 1)", ROWS, "--select cv --ridge", PAIRS),
    ("so leave it out", PAIRS, ROWS, "--jobs 2", ""),
    ("loosen them", PAIRS + "require sum(x) > 1", ROWS, "", PAIRS + "require sum(x) >= 0"),
    (
        "Write fewer terms",
        NAMED,
        ROWS.assign(t=np.arange(600) % 9),
        "--cluster t",
        NAMED + "fix J[x1, x3] = 0\nfix J[x1, x4] = 0\nfix J[x2, x4] = 0",
    ),
]


@pytest.mark.parametrize(("words", "model", "data", "line", "mended"), IN_WORDS, ids=[c[0] for c in IN_WORDS])
def test_advice_in_words(run_on, words, model, data, line, mended):
    assert words in " ".join(run_on(model, data, line).err.split())
    after = run_on(mended, data, line) if "visible" in mended else run_on(model, data, mended)
    assert after.status == 0 and words not in " ".join(after.err.split())
    edge = next(p for name, p in estimates(after).items() if re.match(r"J\[x2.*x3", name))
    # In a chain an edge is the log odds ratio of its own table.
    assert edge["estimate"] == pytest.approx(np.log(ROWS.groupby(["x2", "x3"]).size()) @ [1, -1, -1, 1], abs=0.15)


SUMMED = pd.concat([TABLE.astype(str), pd.DataFrame([["Total"] * 4 + ["600"]], columns=TABLE.columns)])
IN_RUNS = ROWS.loc[ROWS.index.repeat(4)]
WORDS = ROWS.assign(x1=np.where(ROWS.x1, "Tea", np.where(ROWS.index % 2, "tea", "milk")))
# A warning, the words of its advice, and the model, data and options before and after it is followed.
BEFORE_AND_AFTER = [
    ("total-row", "delete it", (LEVELS, SUMMED, "--counts count"), (LEVELS, SUMMED[:-1], "--counts count")),
    ("rows-in-time", "add the line `time`", (PAIRS, IN_RUNS, ""), ("time\n" + PAIRS, IN_RUNS, "")),
    (
        "similar-levels",
        "list the levels in braces",
        (LEVELS, WORDS, ""),
        ("visible x1 : {milk, tea, Tea}\nterm c = x1\n" + PAIRS, WORDS, ""),
    ),
]


@pytest.mark.parametrize(("code", "words", "before", "after"), BEFORE_AND_AFTER, ids=[c[0] for c in BEFORE_AND_AFTER])
def test_advice_that_changes_more_than_an_option(run_on, code, words, before, after):
    assert words in " ".join(run_on(*before).err.partition(f"[{code}]")[2].split())
    mended = run_on(*after)
    assert mended.status == 0 and code not in mended.err
    edge = next(p for name, p in estimates(mended).items() if re.match(r"J\[x2.*x3", name))
    assert edge["estimate"] == pytest.approx(np.log(ROWS.groupby(["x2", "x3"]).size()) @ [1, -1, -1, 1], abs=0.15)


def test_fewer_classes_are_identified(run_on):
    assert "Use fewer classes" in run_on(CLASSES.format(3), chain(3, 2000, 2.0), "").err
    assert "not-identified" not in run_on(CLASSES.format(2), chain(3, 2000, 2.0), "").err


def test_naming_the_data_gives_the_errors_that_a_fit_lacks(run_on):
    run_on(PAIRS, ROWS, "--method mle --no-se -o f.json")
    assert "name the fitted data" in run_on(PAIRS, ROWS, "query f.json x1 --intervals").err
    assert run_on(PAIRS, ROWS, "query f.json x1 --intervals --data d.csv").status == 0


def recipe(words):
    blocks = re.findall(r"^```bm\n(.*?)^```", (DOCS / "coming-from.md").read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return next(block for block in blocks if words in block)


def inline(start):
    return re.search(rf"`({re.escape(start)}[^`]*)`", (DOCS / "coming-from.md").read_text("utf-8"))[1]


@pytest.mark.parametrize(
    ("words", "more", "data", "line", "truth"),
    [
        ("item[*] : binary", None, chain(4, 4000), "--select nodewise", 1.0),
        ("item[*] : binary", None, chain(4, 4000), "--select ebic", 1.0),
        ("1..5", None, LIKERT, "", 1.0),
        *(("spin", None, chain(4, 4000), f"--method {name}", 0.25) for name in ("mle", "pl", "mcmle", "mf")),
        ("spin", "term T = ", chain(4, 4000), "", 0.25),
        ("spin", "term V[k] = ", chain(6, 20000), "", 0.25),
    ],
)
def test_a_recipe_for_a_network_finds_the_true_edges(run_on, words, more, data, line, truth):
    result = run_on(recipe(words) + (inline(more) if more else ""), data, line)
    edges = [p["estimate"] for name, p in estimates(result).items() if re.search(r"\[(x1,x2|x2,x3|x3,x4)\]", name)]
    assert not result.err and edges == pytest.approx([truth] * 3, rel=0.25)


def test_the_rasch_recipe_finds_the_difficulties_whatever_the_abilities_and_passes_its_check(run_on):
    rng, difficulties = np.random.default_rng(0), np.array([-1.0, -0.5, 0.5, 1.0])
    abilities = 1.5 * rng.exponential(size=(5000, 1)) - 1.5
    data = pd.DataFrame((rng.logistic(size=(5000, 4)) < abilities - difficulties) * 1).add_prefix("x")
    easiness = np.array(
        [p["estimate"] for p in estimates(run_on(recipe("# rasch.bm"), data, "-o rasch.json")).values()][:4]
    )
    assert easiness.mean() - easiness == pytest.approx(difficulties, abs=0.1)
    test = json.loads(run_on(recipe("rasch_pairs"), data, "compare rasch.json m.bm --data d.csv").out)["fits"][1]
    assert test["lr_df"] == 5 and test["p_value"] > 0.05


def test_the_recipe_for_a_table_gives_the_published_deviance(run_on):
    result = run_on(recipe("Dept"), pd.read_csv("examples/admissions.csv"), "--counts count --method mle")
    # Agresti (2002), for Bickel et al.'s admissions.
    assert (round(json.loads(result.out)["deviance"], 1), json.loads(result.out)["df_resid"]) == (21.7, 6)


def test_the_recipe_for_svyglm_gives_the_weighted_log_odds_ratio_and_its_sandwich(run_on):
    result = run_on(
        "visible x1 : binary\ngiven x2 : binary\nterm a = x1\nterm b = x1 * x2",
        WEIGHED,
        inline("--weights w") + "eight",
    )
    cells = WEIGHED.groupby(["x1", "x2"]).weight
    variance = (cells.apply(lambda w: w @ w) / cells.sum() ** 2).sum() * 600 / 599
    slope = estimates(result)["b"]
    assert (slope["estimate"], slope["se"]) == pytest.approx((np.log(cells.sum()) @ [1, -1, -1, 1], variance**0.5))

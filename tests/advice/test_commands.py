"""Follows the advice of the commands and of their Python twins: the trouble must go, and the answer be right."""

import importlib
import json
import re
import shlex
import sys
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from advice.test_fits import CLASSES, GAPS, GROUPS, LEVELS, NAMED, PAIRS, ROWS, chain
from fits import quiet
from pytest import approx

import lpsdsl
from lpsdsl import LpsdslError, compile_model
from lpsdsl.budget import limited

SHIFTED = NAMED + "given g : binary\nterm s = cross(x, g)\n"
MODERATED = SHIFTED + 'term K = x["x1"] * x["x2"] * g\n'
TWO_CLASSES = CLASSES.format(2).replace("binary", 'binary from "x*"') + "prior b, W ~ normal(0, 2)\n"
LAGGED = 'time\nvisible x[*] : binary from "x1", "x2"\nterm b = each(x)\nterm A = cross(x, lag(x))\n'
MANY = GROUPS.assign(h=np.arange(600) // 300, y=ROWS.x1 + np.arange(600) % 3 / 10)
UNSEEN = ROWS[ROWS.x1 + ROWS.x4 < 2]
LETTERS = ROWS.replace({0: "A", 1: "C"}).sum(axis=1)
FILES = {
    "pairs.bm": NAMED,
    "apart.bm": NAMED.rpartition("term J")[0],
    "prior.bm": NAMED + "prior b, J ~ normal(0, 3)",
    "twice.bm": NAMED + "term again = sum(x)",
    "twice_prior.bm": NAMED + "term again = sum(x)\nprior again ~ normal(0, 1)",
    "sized.bm": "const C = 2\n" + TWO_CLASSES.replace("(2)", "(C)"),
    "shifted.bm": SHIFTED,
    "moderated.bm": MODERATED,
    "two_moderators.bm": MODERATED + 'given h : binary\nterm L = x["x2"] * x["x3"] * h',
    "ruled.bm": MODERATED + "require sum(x) < 4",
    "rule.bm": NAMED + "require sum(x) < 4",
    "real.bm": NAMED + 'given y : real\nterm s = x["x2"] * y',
    "extreme.bm": NAMED + "fix J[x1, x4] = -800",
    "levels.bm": LEVELS,
    "ruled_levels.bm": LEVELS + "require sum(x[i] == 2 for i in x) < 3\nfix J = 0.1",
    "classes.bm": TWO_CLASSES,
    "direct.bm": TWO_CLASSES + 'given g : binary\nterm e = c * g, x["x1"] * g\nprior e ~ normal(0, 2)',
    "lagged.bm": LAGGED,
    "lagged_given.bm": LAGGED + "given g : binary\nterm s = cross(x, g)",
    "markov.bm": "time\n" + TWO_CLASSES + "term T = cross(c, lag(c))\nprior T ~ normal(0, 1)",
    "potts.bm": "visible s[*] : potts\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)",
    "family.fa": "".join(f">s{i}\n{letters}\n" for i, letters in enumerate(LETTERS)),
    "variants.txt": f"{LETTERS[0][0]}1{'AC'[LETTERS[0][0] == 'A']}",
    "three_letters.txt": "Ala1Cys",
    "rows.csv": MANY,
    "half.csv": MANY[:300],
    "gaps.csv": GAPS,
    "real_gaps.csv": GAPS.assign(y=np.arange(600) % 7 / 2),
    "words.csv": ROWS.replace({0: "no", 1: "yes"}),
    "unseen.csv": UNSEEN,
    "no_x1.csv": ROWS.drop(columns="x1"),
    "empty_x1.csv": ROWS.assign(x1=None),
    "some_g.csv": GROUPS.assign(g=GROUPS.g.mask(GROUPS.index < 100)),
    "no_g.csv": GROUPS.assign(g=None),
    "allowed.csv": MANY[ROWS.sum(axis=1) < 4],
    "zeros.csv": ROWS.value_counts().reset_index().eval("count = count * (x1 + x2 + x3 + x4 < 4)"),
    "levels.csv": chain(3, 600, 0.5, (0, 1, 2)).query("x1 + x2 + x3 < 6"),
    "small_third.csv": GROUPS.assign(g=GROUPS.g.mask(GROUPS.index < 3, 2)),
}
FITS = {
    "fit": "pairs.bm rows.csv --method mle",
    "no_se": "classes.bm rows.csv --no-se --restarts 1",
    "nodewise": "pairs.bm rows.csv --select nodewise",
    "family": "potts.bm family.fa --method pl",
    "focus": "potts.bm family.fa --method pl --focus s0",
    "unseen": "pairs.bm unseen.csv --method mle",
    "extreme": "extreme.bm unseen.csv --method pl",
    "ruled": "ruled.bm allowed.csv --method mle",
    "levels": "levels.bm levels.csv --method mle",
    "ruled_levels": "ruled_levels.bm levels.csv --method mle",
    **{name: f"{name}.bm rows.csv --restarts 1" for name in ("classes", "direct", "markov")},
    **{
        name: f"{name}.bm rows.csv --method mle"
        for name in ("apart", "twice", "shifted", "moderated", "two_moderators", "lagged", "lagged_given")
    },
}
SAVED = {}


@pytest.fixture
def shell(tmp_path, monkeypatch, command):
    """Runs commands that `&&` joins, and gives the last. Each of the FILES and FITS is made when it is named."""
    monkeypatch.chdir(tmp_path)

    def supply(name):
        if isinstance(content := FILES.get(name), str):
            Path(name).write_text(content, encoding="utf-8")
        elif content is not None:
            content.to_csv(name, index=False)
        elif name.endswith(".json") and name[:-5] in FITS:
            if name not in SAVED:
                SAVED[name] = run(f"fit {FITS[name[:-5]]} --json").out
            Path(name).write_text(SAVED[name], encoding="utf-8")

    def run(lines):
        for line in lines.split("&&"):
            for word in shlex.split(line):
                supply(word)
            result = command(*shlex.split(line))
        return result

    return run


def said(result):
    return " ".join((result.out + result.err).split())


def follow(shell, advice, before, after, is_right):
    """`after` takes the groups of the pattern `advice`. With a leading `+` it adds to the command `before`."""
    match = re.search(advice, said(first := shell(before)))
    assert match, said(first)
    mended = shell(re.sub(r"^\+", before.rpartition("&&")[2] + " ", after).format(*match.groups()) + " --json")
    assert mended.status == 0 and not re.search(advice, said(mended)), mended.err
    assert is_right(json.loads(mended.out))


def table_of(cases):
    return pytest.mark.parametrize("case", cases, ids=[f"{place} {case[0][:40]}" for place, case in enumerate(cases)])


def has_share_of_x1(rows, within=0.01):
    return lambda answer: answer["table"][1]["probability"] == approx(rows.x1.mean(), abs=within)


def has(**values):
    return lambda answer: {key: answer[key] for key in values} == values


def ranks_the_true_model_first(answer):
    return min(answer["fits"], key=lambda fit: fit["bic"])["df_model"] == 10


def finds_no_difference(answer):
    return answer["max_difference"]["p"] > 0.05 and len(answer["groups"]) == 2


def predicts_x1(answer):
    return pd.DataFrame(answer["rows"])["x1=1"].mean() == approx(ROWS.x1.mean(), abs=1e-3)


def has_the_chain(answer):
    return [node["variable"] for node in answer["nodes"] if node["betweenness"]] == ["x2", "x3"]


def has_shares(answer):
    return sum(row["estimate"] for row in answer["shares"]) == approx(1) and answer["shares"][0]["se"] > 0


def draws_the_margins(answer):
    return pd.DataFrame(answer["rows"]).x1.mean() == approx(ROWS.x1.mean(), abs=0.07)


def wrote_csv(rows, columns):
    return lambda _: pd.read_csv("out.csv").shape == (rows, columns)


GIVEN = r"\(((?:--given \S+ ?)+)\)"
CONTRAST = "contrast pairs.bm rows.csv --by g --permutations 19"
# What the message says; the command that meets it; the command that follows it; and the check of that one's JSON.
COMMANDS = [
    ("give that to check the rest", "check pairs.bm", "+ rows.csv --no-time", has(weights=10, n=600)),
    (r"fit it with lpsdsl (.*)", "init no_x1.csv -o model.bm", "{}", has(n=600, converged=True)),
    ("give one of --plan and --latex", "show pairs.bm rows.csv --plan --latex", "show pairs.bm rows.csv --plan",
     lambda answer: len(answer["param_names"]) == 10),
    ("remove those rows", "fit rule.bm rows.csv", "fit rule.bm allowed.csv", has(n=(ROWS.sum(axis=1) < 4).sum())),
    ("a count of 0 is allowed", "fit rule.bm rows.csv", "fit rule.bm zeros.csv --counts count",
     has(n=(ROWS.sum(axis=1) < 4).sum())),
    # Queries.
    (r"to query, out of (.*), (\w+)$", "query shifted.json --given g=0", "+ {1}",
     lambda answer: answer["variables"] == ["x4"]),
    (r"is an array; name its members: (\w+)", "query fit.json x", "query fit.json {}", has_share_of_x1(ROWS)),
    (r"did you mean `(\w+)`", "query fit.json X1", "query fit.json {}", has_share_of_x1(ROWS)),
    (r"its own option: (--given \S+)", "query fit.json x1 x2=1", "query fit.json x1 {}",
     has_share_of_x1(ROWS.query("x2 == 1"))),
    (GIVEN, "query shifted.json x1", "+ {}", has_share_of_x1(MANY.query("g == 0"))),
    (GIVEN, "query two_moderators.json x1", "+ {}", has_share_of_x1(MANY.query("g == 0"), 0.05)),
    (GIVEN, "query lagged.json x1", "+ {}", has_share_of_x1(ROWS, 0.06)),
    (GIVEN, "entropy shifted.json", "+ {}", lambda answer: 3.5 < answer["bits"] < 4),
    ("name the hidden ones", "query classes.json --most-likely 2 --given x1=1 --given x2=1 --given x3=1 --given x4=1",
     "+ c", lambda answer: len(answer["rows"]) == 2),
    (r"as in (--temperatures \S+),", "entropy fit.json --temperatures 0.5:2", "entropy fit.json {}",
     lambda answer: len(answer["heat_capacity"]) == 3),
    (r"use (--select ebic)", "query nodewise.json x1", "fit pairs.bm rows.csv {} -o f.json && query f.json x1",
     has_share_of_x1(ROWS)),
    ("A `prior` in the model", "query unseen.json x1 --given x4=0",
     "fit prior.bm unseen.csv -o f.json && query f.json x1 --given x4=0", has_share_of_x1(UNSEEN.query("x4 == 0"))),
    ("A `prior` in the model", "query twice.json x1 --given x4=0",
     "fit twice_prior.bm rows.csv -o f.json && query f.json x1 --given x4=0", has_share_of_x1(ROWS.query("x4 == 0"))),
    # Classes.
    (r"`query (--intervals)` gives any", "classes fit.json", "query fit.json x1 {}",
     lambda answer: answer["table"][1]["std_err"] == approx(ROWS.x1.sem(), rel=0.01)),
    ("name the fitted data too", "classes no_se.json", "+ rows.csv", has_shares),
    ("does not hold; name the data", "classes classes.json --outcome y", "+ rows.csv",
     lambda answer: answer["outcome_tests"][0]["p"] < 0.001),
    # Scores and predictions.
    ("name the DATA to score", "score fit.json", "+ rows.csv", has(n=600)),
    ("leave out --rows", "score markov.json rows.csv --rows", "score markov.json rows.csv", has(n=600)),
    (r"--order is 2, or (3)", "residuals fit.json rows.csv --order 4", "residuals fit.json rows.csv --order {}",
     lambda answer: len(answer["triplets"]) == 4),
    ("alignment with --focus", "score family.json --variants variants.txt", "score focus.json --variants variants.txt",
     lambda answer: abs(answer["rows"][0]["effect"]) > 0),
    ("write it as V29A", "score focus.json --variants three_letters.txt", "score focus.json --variants variants.txt",
     has(n=1)),
    ("leave it out of the data", "predict fit.json rows.csv", "predict fit.json no_x1.csv", predicts_x1),
    ("leave its cells empty", "predict fit.json rows.csv", "predict fit.json empty_x1.csv", predicts_x1),
    # Samples.
    (r"as in (-n \d+)", "sample fit.json --seed 0", "+ {}", draws_the_margins),
    (GIVEN, "sample shifted.json -n 600 --seed 0", "+ {}", draws_the_margins),
    ("or a table of them", "sample shifted.json -n 600 --seed 0", "+ rows.csv", draws_the_margins),
    (r"(--missing drop) leaves such rows out", "sample shifted.json some_g.csv --seed 0", "+ {}", has(n=500)),
    (r"each series needs `g`: pass `given` " + GIVEN, "sample lagged_given.json -n 600 --seed 0", "+ {}",
     draws_the_margins),
    ("or data in which every unit has it", "sample lagged_given.json -n 9",
     "sample lagged_given.json rows.csv --seed 0", draws_the_margins),
    ("write them as CSV", "sample lagged.json -n 9 -o out.fa", "sample lagged.json -n 9 -o out.csv", wrote_csv(9, 2)),
    ("given variable; write a .csv", "sample shifted.json rows.csv -o out.fa",
     "sample shifted.json rows.csv -o out.csv", wrote_csv(600, 5)),
    ("not single letters; write a .csv", "fit pairs.bm words.csv -o f.json && sample f.json -n 9 -o out.fa",
     "sample f.json -n 9 -o out.csv", wrote_csv(9, 4)),
    ("leave out --with-hidden", "sample classes.json -n 9 --with-hidden -o out.fa",
     "sample classes.json -n 9 -o out.fa", lambda _: Path("out.fa").read_text().count(">") == 9),
    # Comparisons.
    ("fitted first, so give the --data", "compare apart.bm pairs.bm", "+ --data rows.csv", ranks_the_true_model_first),
    ("refits, so give the --data", "compare apart.json fit.json --bootstrap 19", "+ --data rows.csv",
     lambda answer: answer["fits"][1]["p_value"] == 0.05),
    (r"give a range, as in (--set \S+)\.\.", "compare sized.bm --data rows.csv --restarts 1", "+ {}..2",
     lambda answer: [fit["df_model"] for fit in answer["fits"]] == [4, 9]),
    ("name another", "compare pairs.bm --data rows.csv", "+ apart.bm", ranks_the_true_model_first),
    (r"a range \((\d)\.\.", "compare sized.bm --data rows.csv --set C=1-2",
     "compare sized.bm --data rows.csv --restarts 1 --set C={}..2", lambda answer: len(answer["fits"]) == 2),
    ("`score` takes any data", "compare apart.json fit.json --data half.csv", "score fit.json half.csv", has(n=300)),
    ("name one --method", "compare potts.bm potts.bm --data family.fa --ignore-gaps", "+ --method pl",
     lambda answer: len(answer["fits"]) == 2),
    # Networks.
    (r"as with ((?:--given \S+ ?)+)", "centrality moderated.json rows.csv", "+ {}", has_the_chain),
    (r"as with ((?:--given \S+ ?)+)", "centrality two_moderators.json", "+ {}", has_the_chain),
    ("Leave the data out", "centrality two_moderators.json half.csv --given g=0 --given h=1",
     "centrality two_moderators.json --given g=0 --given h=1", has_the_chain),
    ("Add a term such as `pairs", "centrality apart.json", "centrality fit.json", has_the_chain),
    ("at least two that hold nodes", "centrality fit.json --groups A=x1,x2", "+ --groups B=x3,x4",
     lambda answer: answer["nodes"][1]["bridge_strength"] > 0.5),
    (r"did you mean `(\w+)`", "centrality fit.json --groups A=x1 --groups B=X2",
     "centrality fit.json --groups A=x1 --groups B={}", has_the_chain),
    ("remove it from the model", CONTRAST.replace("pairs", "shifted"), CONTRAST, finds_no_difference),
    (r"or choose the others with (--where \S+)", CONTRAST.replace("rows", "small_third"), "+ {}", finds_no_difference),
    ("Merge it with another", CONTRAST.replace("rows", "small_third"), CONTRAST, finds_no_difference),
    ("Raise --max-iter", CONTRAST + " --max-iter 1", "+ --max-iter 50", finds_no_difference),
    (r"add (-o NAME.json)", CONTRAST + " --bootstrap 5", "+ {}",
     lambda answer: len(lpsdsl.load_fit(answer["files"][0]).replicates) == 5),
    ("--json prints the contrast", CONTRAST + " -o -", CONTRAST, finds_no_difference),
]  # fmt: skip


@table_of(COMMANDS)
def test_a_command_advises(shell, case):
    follow(shell, *case)


@pytest.mark.parametrize(
    ("line", "cause", "useless"),
    [
        ("query fit.json --most-likely 1 --given x1=1 --given x2=1 --given x3=1 --given x4=1", "is given", "hidden"),
        ("sample shifted.json no_g.csv", "cannot be drawn", "--missing drop"),
        ("compare pairs.bm --data rows.csv", "two or more", "--set"),
        ("contrast pairs.bm small_third.csv --by g --where g!=1", "too small", "Merge"),
        ("centrality ruled.json", "the edges depend on g", "--given"),
    ],
)
def test_advice_that_could_not_be_followed_is_not_given(shell, line, cause, useless):
    refusal = said(shell(line))
    assert cause in refusal and useless not in refusal


def test_a_file_that_is_no_fit_is_told_how_one_is_made(shell):
    line = re.search(r"`lpsdsl (.*)` writes one", said(shell("query pairs.bm x1")))[1]
    shell(line.replace("MODEL DATA", "pairs.bm rows.csv").replace("fit.json", "f.json"))
    assert has_share_of_x1(ROWS)(json.loads(shell("query f.json x1 --json").out))


@pytest.mark.parametrize(
    ("model", "question", "table", "error"),
    [
        ("pairs.bm", "query f.json x1 --intervals --data", "table", "std_err"),
        ("classes.bm", "classes f.json", "shares", "se"),
    ],
)
def test_errors_that_are_computed_afresh_honour_the_clusters(shell, model, question, table, error):
    ROWS.loc[ROWS.index.repeat(3)].sample(frac=1, random_state=0).to_csv("d.csv", index_label="k")
    fit = f"fit {model} d.csv --cluster k --method mle --restarts 1 -o f.json"
    asked = question.removesuffix(" --data")
    right = json.loads(shell(f"{fit} && {asked} --json").out)[table][0][error]
    assert "name the fitted data too, with the options of its design" in said(shell(f"{fit} --no-se && {asked}"))
    follow(
        shell,
        r"with the same (--cluster)",
        f"{question} d.csv",
        "+ {} k",
        lambda answer: answer[table][0][error] == approx(right),
    )


def test_true_weights_get_their_class_shares_from_the_data(shell):
    before = "sample direct.bm rows.csv --seed 0 --save-truth truth.json && classes truth.json"
    follow(shell, "does not hold; name the data", before, "+ rows.csv", lambda answer: len(answer["shares"]) == 2)


def test_profiles_that_are_out_of_reach_can_be_queried(shell):
    rng = np.random.default_rng(0)
    rows = rng.random((400, 27)) < rng.choice([0.2, 0.8], (400, 1))
    pd.DataFrame(rows * 1).add_prefix("x").to_csv("d.csv", index=False)
    Path("m.bm").write_text(TWO_CLASSES + "term J = pairs(x)\nfix J = 0.001", encoding="utf-8")
    with limited(seconds=0, draws=0.1):
        follow(
            shell,
            r"`query (--intervals)` samples them",
            "fit m.bm d.csv --method pl --restarts 1 -o f.json && classes f.json",
            "query f.json x1 --given c=1 {}",
            lambda answer: sorted(cell["probability"] for cell in answer["table"]) == approx([0.2, 0.8], abs=0.07),
        )


@pytest.fixture(scope="module")
def fits():
    models = {"plain": NAMED, "shifted": SHIFTED, "classes": TWO_CLASSES, "moderated": MODERATED}
    return {name: compile_model(text, MANY).fit(method="mle") for name, text in models.items()}


def saved(fit):
    fit.save("saved.json")
    return "saved.json"


def log_z_at_zero(fit):
    return float(fit.log_z(given={"g": 0}))


# The advice; a fit; the call that meets the advice; the call that follows it; and a call that gives the right answer.
CALLS = [
    ("use psi()", "classes", lambda f: f.model.phi(ROWS), lambda f: f.model.psi(f.theta, ROWS).mean() - f.log_z(),
     lambda f: f.llf / 600),
    ("`load_fit` opens", "plain", lambda f: lpsdsl.plot([saved(f)]),
     lambda f: len(lpsdsl.plot([lpsdsl.load_fit(saved(f))]).axes), lambda _: 1),
    ("such as 'x1'", "plain", lambda f: f.query(0), lambda f: f.query("x1")["probability"][1],
     lambda _: ROWS.x1.mean()),
    ("maps each label to one value here", "shifted", lambda f: f.log_z(given={"g": [0]}), log_z_at_zero,
     lambda f: f.log_z_bounds(MANY, given={"g": 0})[0]),
    ("maps each label to one value, as in", "moderated", lambda f: f.centrality(given="g=0"),
     lambda f: f.centrality(given={"g": 0}).nodes["strength"][0],
     lambda f: sum(abs(f.params[f"J[x1,x{k}]"]) for k in (2, 3, 4))),
    ("given maps a name to its values", "moderated", lambda f: f.plot("weights", given="g=0"),
     lambda f: len(f.plot("weights", given={"g": [0, 1]}).axes), lambda _: 3),
    ("--missing drop leaves", "shifted", lambda f: f.sample(given=FILES["some_g.csv"]),
     lambda f: len(f.sample(given=FILES["some_g.csv"], missing="drop")), lambda _: 500),
    ("or a table of them", "shifted", lambda f: f.sample(9), lambda f: f.sample(given={"g": [0, 1, 1]})["g"].to_list(),
     lambda _: [0, 1, 1]),
    ("the result of `with_params`", "plain", lambda f: f.kl(f.theta), lambda f: f.kl(f.model.with_params(f.theta)),
     lambda _: 0),
    ("did you mean `max_iter`", "plain", lambda f: f.model.fit(ROWS, maxiter=9),
     lambda f: f.model.fit(ROWS, "mle", max_iter=9).theta, lambda f: f.theta),
    ("pass both", "plain", lambda _: compile_model(NAMED, MANY).fit(where="h=0"),
     lambda f: f.model.fit(MANY, where="h=0").nobs, lambda _: 300),
    ("pass them to compile_model", "plain", lambda _: compile_model(NAMED, MANY).fit(where="h=0"),
     lambda _: compile_model(NAMED, MANY, where="h=0").fit().nobs, lambda _: 300),
    ("so leave it out", "plain", lambda _: compile_model(NAMED, MANY, jobs=2),
     lambda _: compile_model(NAMED, MANY).fit(method="mle").theta, lambda f: f.theta),
]  # fmt: skip


@table_of(CALLS)
def test_a_call_advises(fits, tmp_path, monkeypatch, case):
    words, name, before, after, right = case
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LpsdslError, match=re.escape(words)):
        before(fits[name])
    assert after(fits[name]) == approx(right(fits[name]), abs=1e-4)


def test_bounds_under_given_variables_come_from_python(shell):
    assert "fit.log_z_bounds(data, given=...)" in said(shell("score shifted.json rows.csv --bounds 10"))
    fit = lpsdsl.load_fit("shifted.json")
    assert fit.log_z_bounds(MANY, given={"g": 0}) == approx((log_z_at_zero(fit),) * 2)


def test_a_bootstrap_gives_the_strengths():
    model = compile_model(PAIRS, chain(2))
    with pytest.raises(LpsdslError, match=r"fit again with bootstrap=\d+") as refusal:
        model.fit(method="pl").strength()
    fit = model.fit(method="pl", bootstrap=int(str(refusal.value).rpartition("=")[2]))
    _, estimate, low, high = fit.strength().row(0)
    assert low < estimate == approx(fit.params["J[x1,x2]"]) and estimate < high


@quiet
def test_a_large_fit_gets_its_covariance_back_from_a_fit_that_starts_at_it(tmp_path):
    rows = np.random.default_rng(0).integers(2, size=(700, 32))
    with limited(seconds=0):
        first = compile_model(PAIRS, rows).fit(method="pl")
        first.save(tmp_path / "fit.json")
        fit = lpsdsl.load_fit(tmp_path / "fit.json")
        with pytest.raises(LpsdslError, match="fit again with start=this fit"):
            fit.cov_params()
        assert fit.model.fit(rows, "pl", start=fit).cov_params() == approx(first.cov_params(), abs=1e-5)


@pytest.mark.parametrize(("mended", "rows"), [(lambda data: data.dropna(), 500), (lambda data: data.fillna(0), 600)])
def test_the_estimator_scores_rows_whose_given_values_are_dropped_or_imputed(mended, rows):
    from lpsdsl.sklearn import BoltzmannMachine

    machine, data = BoltzmannMachine(SHIFTED, "mle").fit(GROUPS), FILES["some_g.csv"]
    with pytest.raises(ValueError, match="impute it, or drop the row"):
        machine.score_samples(data)
    scores = machine.score_samples(mended(data))
    assert len(scores) == rows and scores[-500:] == approx(machine.score_samples(GROUPS)[100:])


@pytest.mark.parametrize(
    ("module", "package", "importer", "line"),
    [
        ("matplotlib", "matplotlib", "", "plot fit.json -o out.png"),
        ("jinja2", "jinja2", "", "report fit.json -o out.html"),
        ("pygls.lsp.server", "pygls", "lpsdsl.editor.server", "lsp"),
        ("sklearn.base", "scikit-learn", "lpsdsl.sklearn", None),
    ],
)
def test_the_extra_that_is_named_holds_the_package_that_is_lacking(shell, monkeypatch, module, package, importer, line):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, importer, raising=False)
    try:
        message = said(shell(line)) if line else importlib.import_module(importer)
    except ImportError as error:
        message = str(error)
    extra = re.search(r'pip install "\.\[(\w+)\]"', message)[1]
    assert any(re.fullmatch(rf"{package}\b.*extra == .{extra}.", each) for each in requires("lpsdsl"))

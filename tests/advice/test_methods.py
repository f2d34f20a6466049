"""The advice of the methods, of selection and of resampling, followed in the situations where it could fail."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from advice.test_fits import CLASSES, GAPS, LIKERT, NAMED, PAIRS, ROWS, SCORES, WEIGHED, chain, estimates

MAINS = PAIRS.rpartition("term J")[0]
ISLANDS = SCORES.replace("2..5", "3..5") + "require sum(x) == 12\nprior t, J ~ normal(0, 1)"
MARKOV = "time\n" + CLASSES.format(2) + "term T = cross(c, lag(c))\nprior b, W, T ~ normal(0, 2)"
AGED = ROWS.assign(age=np.linspace(-1, 1, 600))
EMPTY_CELL = ROWS[ROWS.x1 + ROWS.x4 < 2]
ALL_GAPS = ROWS.mask(np.arange(600)[:, None] % 2 == np.array([0, 2, 2, 1]))
SUMS = "visible x[2] : binary\nterm a = x[1] + x[2]\nterm b = 2 * x[1] + 2 * x[2] + x[1] * x[2]\nterm J = x[1] * x[2]"
WIDE = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 40))).add_prefix("x")
SDR = WEIGHED.assign(**{f"rw{r}": WEIGHED.weight * (1 + 0.7 * np.sin(ROWS.index * r)) for r in range(1, 13)})
REPLICATED = "--weights weight --replicate-weights rw* --replicate-method sdr"


def said(result):
    return " ".join(result.err.split())


def with_options(line, advice):
    """Sets the options that the advice quotes, and removes those that it says to go without."""
    wanted = advice.replace("`", "").partition(" without ")[0]
    for flag in re.findall(r"--[a-z-]+", advice):
        line = re.sub(rf"{flag}( (?!--)\S+)?(?= |$)", "", line)
    return f"{line} {wanted}".strip()


OPTIONS = r"[Uu]se (`?--[a-z-]+ \w+`?(?: --[a-z-]+ \w+)?(?: without --[a-z-]+(?: or --[a-z-]+)*)?)"
# The trouble, the model, the data and the options; then, if it is not the usual one, the place of the advice.
QUOTED = [
    ("two-state variables only", SCORES, LIKERT, "--method mf"),
    ("two-state variables only", ISLANDS, LIKERT[LIKERT.sum(axis=1) == 12], "--method mf"),
    ("a weight for every pair", MAINS + "term J = grid(x)", ROWS, "--method mf"),
    ("one untied weight", MAINS + "term J = sum(grid(x))", ROWS, "--method pmm"),
    ("plain pairwise models", PAIRS + "prior J ~ normal(0, 9)", ROWS, "--method pmm"),
    ("a real one", "given age : real\n" + PAIRS + "term g = x[1] * age", AGED, "--method halo"),
    ("reads counts as repeats", NAMED, WEIGHED, "--counts weight --method lps"),
    ("lists every visible state", CLASSES.format(1), WIDE, "--method ps"),
    ("sparse-patterns", PAIRS, chain(9, 300), "--alpha 2 --alpha-prime -1"),
    ("few-rows", PAIRS, chain(7, 45), "--method mcmle"),
    ("have missing cells", PAIRS, GAPS, "--missing error --method pl", r"or (--missing \w+ --method \w+)"),
    ("no complete row", MAINS + "term J = grid(x)", ALL_GAPS, "--method pl"),
    ("takes no prior", PAIRS + "prior J ~ normal(0, 9)", ROWS, "--select nodewise"),
    ("does not take --tol", PAIRS, ROWS, "--select nodewise --tol 1e-8", r"; (--select \w+) does"),
    ("needs --select", PAIRS, ROWS, "--ridge", r"needs (--select \w+)"),
]


@pytest.mark.parametrize("case", QUOTED, ids=[case[0] for case in QUOTED])
def test_the_options_that_a_message_quotes(run_on, case):
    trouble, model, data, line, where = (*case, OPTIONS)[:5]
    message = said(run_on(model, data, line))
    advice = re.search(where, message[message.index(trouble) :])
    after = run_on(model, data, with_options(line, advice[1]))
    assert after.status == 0 and trouble not in said(after)
    holds_the_edge(after, data)


def holds_the_edge(result, data):
    """In a chain an edge is the log odds ratio of its own table."""
    if len(data) == len(ROWS) and (edge := estimates(result).get("J[x2,x3]")):
        assert edge["estimate"] == pytest.approx(np.log(ROWS.groupby(["x2", "x3"]).size()) @ [1, -1, -1, 1], abs=0.15)


PRIOR = "\nprior J ~ normal(0, 9)"
TWINS = ROWS.assign(x4=ROWS.x1)
SHARES = ROWS.value_counts(normalize=True).reset_index()
# The words of the advice; the model, data and options that meet it; and what changes when it is followed.
IN_WORDS = [
    ("Leave those columns out", PAIRS, TWINS, "--method mf", {"data": TWINS.iloc[:, :3]}),
    ("use `pl` with a prior", PAIRS, TWINS, "--method mf", {"model": PAIRS + PRIOR, "line": "--method pl"}),
    ("gives their weights. Use `pl`", SUMS, ROWS.iloc[:, :2], "--method pmm", {"line": "--method pl"}),
    ("with --method pl", PAIRS, EMPTY_CELL, "--method pmm", {"model": PAIRS + PRIOR, "line": "--method pl"}),
    ("Use `mcmle`", PAIRS + "prior J ~ normal(0, 0.1)", WIDE, "--method mle", {"line": "--method mcmle --no-se"}),
    ("Use `mle`", MARKOV, ROWS, "--method pl", {"line": "--method mle --restarts 1"}),
    ("without --bootstrap", MARKOV, ROWS, "--bootstrap 10", {"line": "--restarts 1"}),
    ("use --bootstrap", PAIRS, ROWS, "--method pmm --json", {"line": "--method pmm --bootstrap 40"}),
    ("alpha > 1 > alpha-prime", PAIRS, ROWS, "--alpha 3 --alpha-prime 2 --gamma 1", {"line": "--alpha 3"}),
    ("belongs to `cd`", PAIRS, ROWS, "--sweeps 2", {"line": "--sweeps 2 --method cd"}),
    ("did you mean `mle`", PAIRS, ROWS, "--method mlee", {"line": "--method mle"}),
    ("choose one", PAIRS, ROWS, "--bootstrap 40 --no-se", {"line": "--no-se"}),
    ("choose one", PAIRS, ROWS, "--jobs 1 --scheduler tcp://127.0.0.1:1", {"line": "--jobs 1"}),
    ("such as J or J,K", PAIRS, ROWS, "--select ebic --penalize J,", {"line": "--select ebic --penalize J"}),
    ("the terms are b, J", PAIRS, ROWS, "--select ebic --penalize edge", {"line": "--select ebic --penalize J"}),
    ("name terms with --penalize", MAINS, ROWS, "--select ebic", {"line": "--select ebic --penalize b"}),
    ("name terms with --penalize", MAINS, ROWS, "--select cv --ridge", {"line": "--select cv --ridge --penalize b"}),
    ("Add a term such as", MAINS, ROWS, "--select nodewise", {"model": PAIRS, "data": chain(rows=601)}),
    ("multiply them", PAIRS, SHARES, "--counts proportion --select ebic", {"data": SHARES * [1, 1, 1, 1, 600]}),
    ("leave it out", NAMED, SDR, REPLICATED + " --bootstrap 40", {"line": REPLICATED}),
    ("Raise --max-iter", PAIRS, ROWS, "--select ebic --max-iter 1", {"line": "--select ebic --max-iter 50"}),
    *(
        (f"{jobs} failed", PAIRS, ROWS, f"--method rm {option} --max-iter 2", {"line": f"--method rm {option}"})
        for jobs, option in (("replicates", "--bootstrap 40"), ("refits of --stability", "--stability 10"))
    ),
    ("Remove or `fix` some", PAIRS + "term s = sum(x)", ROWS, "", {"model": PAIRS + "term s = sum(x)\nfix s = 0"}),
    ("a fit takes at most", CLASSES.format(201), ROWS, "", {"model": CLASSES.format(2)}),
    ("Leave those columns out", PAIRS, ALL_GAPS, "--method pl", {"data": ALL_GAPS[["x2", "x3"]]}),
]


@pytest.mark.parametrize(("words", "model", "data", "line", "change"), IN_WORDS, ids=[case[0] for case in IN_WORDS])
def test_advice_in_words(run_on, words, model, data, line, change):
    before = run_on(model, data, line)
    assert words in said(before) + before.out
    mended = {"model": model, "data": data, "line": line} | change
    after = run_on(**mended)
    assert after.status == 0 and words not in said(after) + after.out
    holds_the_edge(after, mended["data"])


def test_the_methods_that_can_sum_out_missing_cells_do(run_on):
    message = said(run_on(PAIRS, GAPS, "--missing marginalize --method pl"))
    for method in re.findall(r"`(\w+)`", message.partition(";")[2]):
        after = run_on(PAIRS, GAPS, f"--missing marginalize --method {method}")
        assert json.loads(after.out)["n"] == len(GAPS)
        holds_the_edge(after, GAPS)


def test_a_model_gets_weights_to_draw_from_by_either_statement(scratch, command):
    def sample(more=""):
        Path("m.bm").write_text("visible x[2] : binary\nterm J = pairs(x)\n" + more, encoding="utf-8")
        return command("sample", "m.bm", "-n", 5, "--seed", 0)

    statements = re.findall(r"`((?:fix|prior) [^`]*)`", said(sample()))
    assert len(statements) == 2 and all(sample(each).out.count("\n") == 6 for each in statements)

"""Follows the advice that comparisons, sampled fits and questions to a fit give."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from advice.test_fits import CLASSES, GAPS, NAMED, PAIRS, ROWS, chain, estimates
from fits import coins, quiet

from lpsdsl import LpsdslWarning, ModelError, compile_model
from lpsdsl.budget import limited

EACH = NAMED.rpartition("term J")[0]
ON_G = "given g : binary\nterm c = cross(x, g)\n"
LEVELS = 'visible x[*] : {1, 2, 3} from "x*"\nterm b = each(x)\n'
# Each cell once or twice, so that a sequential test soon ends.
SPARSE = pd.DataFrame(np.indices((3, 3)).reshape(2, -1).T[np.arange(20) % 9] + 1).add_prefix("x")
ENTANGLED = EACH + "hidden h[24] : spin\nterm W = x[1] * h[1]\nterm U = sum({}(h))\nfix U = 0.01\nfix W = 0.5\n"
RBM = "visible x[3] : spin\nhidden h[14] : spin\nterm W = cross(x, h)\nfix W = 0.1\n"
MARKOV = "time\nvisible x[*] : binary\nhidden h : categorical(2)\nterm T = cross(h, lag(h))\nterm P = cross(x, h)\n"

FILES = {
    "each.bm": EACH,
    "pairs.bm": NAMED,
    "spins.bm": NAMED.replace("binary", "spin"),
    "each_g.bm": EACH + ON_G,
    "pairs_g.bm": NAMED + ON_G,
    "levels.bm": LEVELS,
    "linked.bm": LEVELS + "term J = pairs(x)",
    "levels_g.bm": LEVELS + ON_G,
    "linked_g.bm": LEVELS + "term J = pairs(x)\n" + ON_G,
    "one.bm": CLASSES.format(1),
    "two.bm": CLASSES.format(2),
    "truth.bm": "visible x[4] : binary\nterm b = each(x)\nfix b = 0",
    "rbm.bm": RBM,
    "dense.bm": "visible x[40] : spin\nterm J = sum(pairs(x))\nfix J = 0.01",
    "entangled.bm": ENTANGLED.format("pairs"),
    "chained.bm": ENTANGLED.format("grid"),
    "square.bm": EACH + "given t : real\nterm c = x[1] * t^2",
    "coupled.bm": MARKOV + "term J = sum(pairs(x))\nfix J = 0\nfix P = 0.1",
    "uncoupled.bm": MARKOV + "fix P = 0.1",
    "d.csv": ROWS.assign(g=np.where(ROWS.index < 9, np.nan, ROWS.index % 2), id=ROWS.index // 3, w=0.5 + ROWS.x1 / 3),
    "plain.csv": chain(4, 300, 2.0),
    "gaps.csv": GAPS,
    "sparse.csv": SPARSE.assign(g=SPARSE.index % 2),
    "wide.csv": pd.DataFrame(coins(60, 28)).add_prefix("x"),
    "seconds.csv": ROWS.assign(t=ROWS.index * 1e6),
    "years.csv": ROWS.assign(t=ROWS.index / 31.5),
}


@pytest.fixture
def run(tmp_path, monkeypatch, command):
    """Runs commands that are joined by `;`, on the FILES that they name, and gives the last one's result."""
    monkeypatch.chdir(tmp_path)

    def run_all(lines):
        for name in FILES.keys() & lines.replace(";", " ").split():
            text = FILES[name] if name.endswith(".bm") else FILES[name].to_csv(index=False)
            Path(name).write_text(text, encoding="utf-8")
        return [command(*shlex.split(line)) for line in lines.split(";")][-1]

    return run_all


def said(result):
    return " ".join((result.out + result.err).split())


def both(small, large, data, first="", second=None):
    """Saves two fits, and compares them."""
    options = (first, first if second is None else second)
    fits = (f"fit {m} {data} {o} -o {n}.json; " for m, o, n in zip((small, large), options, "ab", strict=True))
    return "".join(fits) + "compare a.json b.json"


def has_p_value(answer):
    return 0 < answer["fits"][1]["p_value"] <= 1


def finds_the_chain(answer):
    return answer["fits"][1]["lr_df"] == 6 and answer["fits"][1]["p_value"] <= 0.05


def has_the_margin(answer):
    return answer["table"][1]["probability"] == pytest.approx(ROWS.x1.mean(), abs=0.02)


MODELS, MLE = "compare each.bm pairs.bm --data d.csv", "--method mle"
DENSE = "sample dense.bm -n 1 --save-truth f.json; query f.json "
# The words of the advice; the commands that meet it, and those that follow it; and what the answer must then show.
IN_WORDS = [
    (
        "use `score` on it",
        "sample truth.bm -n 1 --save-truth t.json; fit pairs.bm d.csv -o a.json; compare a.json t.json",
        "score t.json d.csv",
        lambda answer: answer["mean_log_likelihood"] == pytest.approx(-4 * np.log(2)),
    ),
    (
        "give both the same --weights, --cluster and --strata",
        both("each.bm", "pairs.bm", "d.csv", MLE, f"{MLE} --cluster id"),
        both("each.bm", "pairs.bm", "d.csv", f"{MLE} --cluster id"),
        finds_the_chain,
    ),
    (
        "compare the models' .bm files, with --data",
        both("each.bm", "each_g.bm", "d.csv", MLE),
        "compare each.bm each_g.bm --data d.csv",
        has_p_value,
    ),
    *(
        (
            "fit both with the same --missing",
            both("each.bm", "pairs.bm", "gaps.csv", "--missing drop", ""),
            both("each.bm", "pairs.bm", "gaps.csv", f"{MLE} --missing {missing}"),
            finds_the_chain,
        )
        for missing in ("drop", "marginalize")
    ),
    ("takes 19 to", f"{MODELS} --bootstrap 5", f"{MODELS} --bootstrap 19", finds_the_chain),
    (
        "leave it out, and go by AIC and BIC",
        f"{MODELS} --cluster id --bootstrap 19",
        f"{MODELS} --cluster id",
        lambda answer: all(answer["fits"][1][key] < answer["fits"][0][key] for key in ("aic", "bic")),
    ),
    (
        "give them with --weights, and compare without --bootstrap",
        f"{MODELS} --counts w --bootstrap 19",
        f"{MODELS} --weights w",
        finds_the_chain,
    ),
    (
        "they also need the formula's standard errors",
        both("each.bm", "pairs.bm", "d.csv", f"{MLE} --weights w --no-se"),
        both("each.bm", "pairs.bm", "d.csv", f"{MLE} --weights w"),
        lambda answer: answer["fits"][1]["aic"] < answer["fits"][0]["aic"],
    ),
    (
        "needs the larger model to declare x1, x2, x3, x4 as the smaller one does",
        "compare each.bm spins.bm --data d.csv --bootstrap 19",
        f"{MODELS} --bootstrap 19",
        finds_the_chain,
    ),
    (
        "Give the fitted rows with --data",
        both("levels_g.bm", "linked_g.bm", "sparse.csv", MLE),
        "compare a.json b.json --data sparse.csv",
        has_p_value,
    ),
    (
        "or of 4,096 where it must be sampled; ask for fewer variables",
        DENSE + " ".join(f"x{i + 1}" for i in range(21)),
        "query f.json " + " ".join(f"x{i + 1}" for i in range(12)),
        lambda answer: sum(cell["probability"] for cell in answer["table"]) == pytest.approx(1),
    ),
    (
        "couple fewer hidden variables",
        "fit entangled.bm d.csv --method pl",
        "fit chained.bm d.csv --method pl -o f.json; query f.json x1",
        has_the_margin,
    ),
    (
        "only `--method mcmle` fits the model",
        "fit entangled.bm d.csv --method pl",
        "fit entangled.bm d.csv --method mcmle -o f.json; query f.json x1",
        has_the_margin,
    ),
    (
        "couple fewer items",
        "fit coupled.bm wide.csv",
        "fit uncoupled.bm wide.csv --restarts 1",
        lambda answer: answer["n"] == 60,
    ),
    (
        "Use larger units",
        "fit square.bm seconds.csv",
        "fit square.bm years.csv",
        lambda answer: answer["converged"] and all(p["status"] == "estimated" for p in answer["parameters"]),
    ),
]


@pytest.mark.parametrize(("words", "before", "after", "is_right"), IN_WORDS, ids=[c[0] for c in IN_WORDS])
def test_advice_in_words(run, words, before, after, is_right):
    assert words in said(run(before))
    result = run(f"{after} --json")
    assert result.status == 0 and words not in said(result) and is_right(json.loads(result.out))


@pytest.mark.parametrize(
    ("before", "data", "limits", "words"),
    [
        (both("levels.bm", "linked.bm", "sparse.csv", MLE), "sparse.csv", {}, "gives a finer one"),
        (both("levels.bm", "linked.bm", "sparse.csv", MLE), "sparse.csv", {"likelihood_terms": 0}, "gives one, from"),
        (both("one.bm", "two.bm", "plain.csv", f"{MLE} --restarts 1"), "plain.csv", {}, "gives one that does"),
        ("compare one.bm two.bm --data plain.csv --restarts 1", None, {}, "gives one that does"),
    ],
)
def test_the_bootstrap_that_a_comparison_names_gives_a_p_value(run, before, data, limits, words):
    """With 19 replicates in place of the number advised, which is only slower."""
    fits, _, line = before.rpartition(";")
    if fits:
        run(fits)
    with limited(**limits, likelihood_terms_per_row=0):
        advice = re.search(rf"--bootstrap \d+( with --data)? {words}", said(run(line)))
    more = f"--data {data}" if advice[1] else ""
    test = json.loads(run(f"{line} --bootstrap 19 {more} --json").out)["fits"][1]
    assert test["replicates"] == 19 and (test["p_value"] == 0.05) == ("plain.csv" in before)


def test_the_fitted_data_gives_a_comparison_the_likelihoods_that_it_lacks(run):
    exact = json.loads(run(both("each.bm", "pairs.bm", "d.csv", "--method pl") + " --json").out)["fits"]
    with limited(likelihood_terms=0, likelihood_terms_per_row=0, terms=-1, terms_per_row=-1):
        assert "give the fitted data with --data" in said(run(both("each.bm", "pairs.bm", "d.csv", "--method pl")))
        sampled = json.loads(run("compare a.json b.json --data d.csv --json").out)["fits"]
    assert [fit["log_likelihood"] for fit in sampled] == pytest.approx([fit["log_likelihood"] for fit in exact], abs=1)


@pytest.mark.parametrize("line", ["sample f.json -n 20 --temperature", "entropy f.json --temperatures"])
def test_the_temperatures_that_a_refusal_names_can_be_sampled(run, line):
    run("sample rbm.bm -n 1 --save-truth f.json")
    with limited(listed_rows=0, draws=0.05):
        ends = re.search(r"only at temperatures from ([\d.]+) to ([\d.]+)", said(run(f"{line} 0.1"))).groups()
        assert [run(f"{line} {end}").status for end in ends] == [0, 0]


def test_the_steps_that_loose_bounds_name_close_their_gap(limit):
    known = compile_model("visible x[60] : spin\nterm J = sum(grid(x))").with_params([1.0])
    exact, rows = known.log_z(), known.sample(100, seed=0)
    limit()
    with pytest.warns(LpsdslWarning, match="More steps") as caught:
        known.log_z_bounds(rows, steps=1)
    bounds = known.log_z_bounds(rows, steps=int(re.search(r"such as (\d+)", str(caught[0].message))[1]))
    assert bounds == pytest.approx([exact] * 2, abs=0.5)


@pytest.mark.parametrize(("rows", "prior"), [(200, ""), (2_000, "prior J ~ normal(0, 1)")])
def test_chains_agree_under_the_prior_that_mcmle_names(run_on, rows, prior):
    """No change of one spin keeps a triple's product, and no logistic model can propose it."""
    rng = np.random.default_rng(0)
    first, second = rng.choice([-1, 1], (2, rows, 12))
    data = pd.DataFrame(np.c_[first, second, first * second * np.where(np.eye(50, 12)[np.arange(rows) % 50], -1, 1)])
    model = "visible x[*] : spin\nterm J[i] = x[i] * x[i + 12] * x[i + 24] for i in 1..12\n"
    with limited(seconds=0):
        before = run_on(model + prior, data.add_prefix("x"), "--method mcmle --max-iter 20")
        advice = re.search(r"prior on them, such as (normal\(.*?\))", said(before))[1]
        after = run_on(f"{model}prior J ~ {advice}", data.add_prefix("x"), "--method mcmle")
    assert not after.err and all(0.7 < p["estimate"] < 1.3 for p in estimates(after).values())


def test_a_search_that_was_cut_short_is_not_told_to_use_a_prior(run_on):
    assert "Go on for longer with `--max-iter 200`." in said(run_on(PAIRS, ROWS, "--method mcmle --max-iter 1"))


def test_the_bootstrap_gives_errors_beside_entangled_hidden_variables(run):
    assert "use --bootstrap" in said(run("fit entangled.bm d.csv --method mcmle"))
    errors = [p["se"] for p in estimates(run("fit entangled.bm d.csv --method mcmle --bootstrap 4 --json")).values()]
    assert np.mean(errors) == pytest.approx(2 / len(ROWS) ** 0.5, rel=0.5)


@quiet
@pytest.mark.parametrize(
    "source",
    [
        "visible x[1500] : spin\nterm J = pairs(x)",
        "visible x : spin\nhidden h[20] : binary\nterm V = x * (sum(h) == 2)",
        "visible x : spin\nhidden h[20] : spin\nterm W = cross(x, h)\nterm U = pairs(h)",
    ],
)
def test_show_prints_a_model_that_is_too_large_for_sympy(run, source):
    with pytest.raises(ModelError, match="`lpsdsl show` prints"):
        _ = compile_model(source).log_weight
    Path("m.bm").write_text(source, encoding="utf-8")
    assert "ψ = " in run("show m.bm").out

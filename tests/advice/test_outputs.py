"""As `test_commands`, for the advice of exports, pictures, the report and the notes under tables."""

import json
import re
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from advice.test_commands import GIVEN, SAVED, follow, has, said, shell, table_of  # noqa: F401
from advice.test_fits import NAMED, ROWS, chain
from pytest import approx

from lpsdsl import load_fit
from lpsdsl.budget import limited

# ruff: noqa: F811 (the fixture `shell` is imported)
pytestmark = pytest.mark.filterwarnings("ignore::lpsdsl.LpsdslWarning")

# In a chain an edge is the log odds ratio of its own table.
EDGE = np.log(ROWS.groupby(["x2", "x3"]).size()) @ [1, -1, -1, 1]


def exported_edge(answer):
    return networkx.parse_graphml(answer["text"]).edges["x2", "x3"]["weight"] == approx(EDGE, abs=0.15)


def drew(kind):
    return lambda answer: answer["kind"] == kind and Path(answer["files"][0]).stat().st_size > 1000


def plot(arguments):
    return f"plot {arguments} -o out.svg"


def refit(options, kind):
    return f"fit pairs.bm rows.csv --method pl {options} -o f.json && " + plot(f"f.json --kind {kind}")


UNBOUNDED = "fit pairs.bm rows.csv --method pl --max-iter 1 --bootstrap 3 -o f.json && "
# What the message says; the command that meets it; the command that follows it; and the check of that one's JSON.
CASES = [
    (r"did you mean `(\w+)`", "export fit.json --to grapml", "export fit.json --to {}", exported_edge),
    (r"did you mean `(\w+)`", "export fit.json --to graphml --coding bnary", "export fit.json --to graphml --coding {}",
     exported_edge),
    ("with -o FILE they are written beside it", "export fit.json --to uai", "+ -o out.uai",
     lambda _: len(json.loads(Path("out.uai.names.json").read_text())) == 4),
    ("with --focus NAME", "export family.json --to mutations", "export focus.json --to mutations",
     lambda answer: answer["text"].count("\n") == 5),
    ("A `prior` in the model", "export unseen.json --to graphml",
     "fit prior.bm unseen.csv -o f.json && export f.json --to csv", has(warnings=[])),
    ("A `prior` in the model", "export twice.json --to graphml",
     "fit twice_prior.bm rows.csv -o f.json && export f.json --to graphml", exported_edge),
    # Pictures.
    (r"end its name in (\.png)", "plot fit.json -o out.jpg", "plot fit.json --dpi 30 -o out{}", drew("network")),
    (r"did you mean `(\w+)`", plot("fit.json --kind heatmaps"), plot("fit.json --kind {}"), drew("heatmap")),
    (r"did you mean `(\w+)`", plot("fit.json --layout circel"), plot("fit.json --layout {}"), drew("network")),
    (r"did you mean `(\w+)`", plot("fit.json --kind centrality --measure strenght"),
     plot("fit.json --kind centrality --measure {}"), drew("centrality")),
    (r"which is for \w+, (\w+)", plot("fit.json --kind weights --maximum 1"), plot("fit.json --kind {} --maximum 1"),
     drew("heatmap")),
    ("shows it, given --data", plot("fit.json --kind centrality --measure predictability"), "+ --data rows.csv",
     drew("centrality")),
    ("add --data", plot("fit.json --kind activity"), "+ --data rows.csv", drew("activity")),
    ("add --data", plot("fit.json --kind triplets"), "+ --data rows.csv", drew("triplets")),
    (r"`(\w+)` needs none", plot("fit.json --kind edges"), plot("fit.json --kind {}"), drew("weights")),
    (r"made with (--bootstrap)", plot("fit.json --kind edges"), refit("{} 40", "edges"), drew("edges")),
    (r"made with (--bootstrap)", plot("fit.json --kind differences"), refit("{} 40", "differences"),
     drew("differences")),
    (r"made with (--stability)", plot("fit.json --kind stability"), refit("{} 10", "stability"), drew("stability")),
    (r"made with (--select \w+)", plot("fit.json --kind path"), refit("{}", "path"), drew("path")),
    (r"made with (--select) \w+ or (\w+)", plot("nodewise.json --kind criterion"), refit("{} {}", "criterion"),
     drew("criterion")),
    (r"made with both (--select) and (--bootstrap)", plot("fit.json --kind inclusion"),
     refit("{} ebic {} 5", "inclusion"), drew("inclusion")),
    (r"gave no intervals.*`(weights)`", UNBOUNDED + plot("f.json --kind edges"), plot("f.json --kind {}"),
     drew("weights")),
    (r"gave no intervals.*`(weights)`", UNBOUNDED + plot("f.json --kind differences"), plot("f.json --kind {}"),
     drew("weights")),
    (r"as with (--given \S+)", plot("moderated.json --data rows.csv"), "+ {}",
     lambda answer: "predictability" in answer["caption"]),
    (GIVEN, plot("shifted.json --kind heat-capacity --temperatures 1,2"), "+ {}", drew("heat-capacity")),
    (GIVEN, plot("lagged.json --kind heat-capacity --temperatures 1,2"), "+ {}", drew("heat-capacity")),
    (GIVEN, plot("ruled.json --kind heat-capacity --temperatures 1,2"), "+ {}", drew("heat-capacity")),
    # The report.
    ("give -o a file", "report apart.json -o - --json", "report apart.json -o out.html", has(files=["out.html"])),
    (r"`centrality` and `plot` choose one network, as with (--given \S+)",
     "report moderated.json -o out.html --groups A=x1,x2 --groups B=x3",
     "centrality moderated.json --groups A=x1,x2 --groups B=x3 {}",
     lambda answer: answer["nodes"][1]["bridge_strength"] > 0.5),
    # Notes under tables.
    (r"`(--method mle)` gives the exact minimum", "fit pairs.bm rows.csv --method lps", "+ {}",
     lambda answer: answer["deviance"] == approx(load_fit("fit.json").deviance)),
    (r"a fit with `(--missing drop)` has one", "compare apart.bm pairs.bm --data gaps.csv", "+ {}",
     lambda answer: answer["fits"][1]["deviance"] > 0),
    ("a prior on the edges", "centrality unseen.json", "fit prior.bm unseen.csv -o f.json && centrality f.json",
     lambda answer: all(node["strength"] for node in answer["nodes"])),
    (r"`lpsdsl export FIT (--to contacts)` gives every pair", "fit potts.bm family.fa --method pl -o f.json",
     "export f.json {}", lambda answer: answer["text"].count("\n") == 6),
    (r"`(--to csv)` every weight", "fit potts.bm family.fa --method pl -o f.json", "export f.json {}",
     lambda answer: answer["text"].count("\n") == 1 + len(load_fit("f.json").params)),
    ("--json names every pair", "fit pairs.bm rows.csv --method pl --bootstrap 40 -o f.json && centrality f.json", "+",
     lambda answer: {"measure": "edges", "higher": "x2 – x3", "lower": "x1 – x4"} in answer["differences"]),
    ("--json gives all", "contrast pairs.bm rows.csv --by g --permutations 19", "+",
     lambda answer: len(answer["edges"]) == 6),
]  # fmt: skip


@table_of(CASES)
def test_an_output_advises(shell, case):
    shell("query fit.json x1")
    follow(shell, *case)


@pytest.mark.parametrize(
    ("fit", "to"),
    [
        ("shifted", "uai"),
        ("shifted", "dimod"),
        ("moderated", "matrix"),
        ("levels", "dimod"),
        ("levels", "matrix"),
        ("ruled", "uai"),
        ("ruled_levels", "matrix"),
        ("extreme", "uai"),
        ("fit", "contacts"),
    ],
)
def test_every_format_that_a_refusal_offers_takes_the_model(shell, fit, to):
    offered = re.search(r"Export (?:it|this one) to (.*)", said(shell(f"export {fit}.json --to {to}")))[1]
    assert {shell(f"export {fit}.json --to {other}").status for other in re.split(", | or ", offered)} == {0}


@pytest.mark.parametrize(
    ("line", "cause", "useless"),
    [
        (plot("classes.json --kind differences"), "hidden variables", "--bootstrap"),
        (plot("apart.json --kind edges"), "has none", "--bootstrap"),
        (plot("levels.json --kind activity"), "each must have two", "--data"),
        ("compare real.bm real.bm --data real_gaps.csv", "2 fits", "--missing drop"),
    ],
)
def test_advice_that_could_not_be_followed_is_not_given(shell, line, cause, useless):
    message = said(shell(line))
    assert cause in message and useless not in message


def without(fit, key, inner=None):
    """The saved fit as `f.json`, but for a part that a larger fit, or one of an earlier release, would lack."""
    document = json.loads(Path(fit).read_text("utf-8"))
    (document[key] if inner else document)[inner or key] = None
    Path("f.json").write_text(json.dumps(document), encoding="utf-8")


def test_a_fit_without_its_paths_has_its_criterion(shell):
    shell("fit pairs.bm rows.csv --select ebic -o selected.json")
    without("selected.json", "selection", "weights")
    follow(shell, r"`(\w+)` shows the choice", plot("f.json --kind path"), plot("f.json --kind {}"), drew("criterion"))


def test_a_fit_without_its_profiles_says_why_and_gets_them_from_the_data(shell):
    right = json.loads(shell("classes direct.json --json").out)
    without("direct.json", "classes")
    assert "`lpsdsl classes FIT` says why" in said(shell(plot("f.json --kind classes")))
    follow(
        shell,
        "name the data",
        "classes f.json",
        "+ rows.csv",
        lambda answer: answer["shares"] == [approx(row) for row in right["shares"]],
    )


def test_the_data_gives_the_effect_on_the_class_over_all_rows(shell):
    right = json.loads(shell("classes direct.json --json").out)["effects"][0]["estimate"]
    without("direct.json", "classes", "on_class")
    follow(
        shell,
        "name the data for that",
        "classes f.json",
        "+ rows.csv",
        lambda answer: answer["effects"][0]["estimate"] == approx(right),
    )


def test_score_gives_the_log_likelihood_that_the_summary_lacks(shell):
    shell("query fit.json x1")
    right = load_fit("fit.json").llf / 600
    with limited(likelihood_terms=0, likelihood_terms_per_row=0, seconds=0):
        before = "fit pairs.bm rows.csv --method pl -o f.json"
        follow(
            shell,
            r"`lpsdsl (score)` gives it",
            before,
            "{} f.json rows.csv",
            lambda answer: answer["mean_log_likelihood"] == approx(right, abs=1e-3),
        )
        before = "fit potts.bm family.fa --method pl -o f.json"
        follow(shell, r"`lpsdsl (score --rows)` compares", before, "{} f.json family.fa", has(n=600))


def test_score_is_not_offered_where_hidden_variables_are_too_entangled(shell):
    Path("m.bm").write_text(NAMED + "hidden h[26] : binary\nterm L = sum(pairs(h)), sum(cross(x, h))\nfix L = 0.01")
    with limited(seconds=0, draws=0.05):
        summary = said(shell("fit m.bm rows.csv --method cd --max-iter 1"))
    assert "not computed" in summary and "lpsdsl score" not in summary


def test_holm_reaches_five_percent_with_the_permutations_that_it_asks_for(shell):
    pd.concat([chain(3, 200, 3.0).assign(g=0), chain(3, 200, -3.0).assign(g=1)]).to_csv("d.csv", index=False)
    line = "contrast pairs.bm d.csv --by g --permutations "
    needed = re.search(r"only with (\d+) permutations", said(shell(line + "19")))[1]
    assert min(edge["p_holm"] for edge in json.loads(shell(f"{line}{needed} --json").out)["edges"]) <= 0.05


def test_a_table_that_is_cut_is_whole_where_its_note_says(shell):
    pd.DataFrame(
        np.random.default_rng(0).integers(3, size=(900, 2)) * 7 + np.random.default_rng(1).integers(7, size=(900, 2))
    ).add_prefix("x").to_csv("d.csv", index=False)
    before = "fit levels.bm d.csv --method pl --no-se -o f.json"
    follow(
        shell,
        r"--json and `lpsdsl export (--to csv)` give them all",
        before,
        "export f.json {}",
        lambda answer: answer["text"].count("\n") == 441,
    )
    follow(shell, r"\(--json has all\)", "residuals f.json d.csv", "+", lambda answer: len(answer["statistics"]) == 440)


def test_mcmle_draws_sequences_like_the_family(shell):
    before = "sample family.json -n 9 --seed 0"
    after = "fit potts.bm family.fa {} -o f.json && sample f.json -n 9 --seed 0"
    follow(shell, r"fit with `(--method mcmle)`", before, after, lambda answer: answer["family"]["r"] > 0.95)

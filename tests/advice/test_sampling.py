"""As `test_fits`, for the warnings of sampling, of files that are no plain tables, and of pictures."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from advice.test_fits import CLASSES, LEVELS, OPTION, PAIRS, ROWS, chain, estimates
from fits import bursts

from lpsdsl.budget import limited

WITH_PRIOR = PAIRS + "prior J ~ normal(0, 1)"
WIDE = pd.DataFrame(bursts(3_000, 30)).add_prefix("x")


def advice(result, code, pattern):
    message = " ".join(result.err.partition(f"[{code}]")[2].partition("warning [")[0].split())
    match = re.search(pattern, message)
    assert match, result.err
    return match[1]


def is_clear(result, code):
    return result.status == 0 and code not in result.err


def test_misplaced_mass_names_a_method_whose_fit_has_the_margins(run_on):
    option = advice(run_on(WITH_PRIOR, WIDE, "--method pl"), "misplaced-mass", OPTION)
    assert is_clear(run_on(WITH_PRIOR, WIDE, f"{option} -o f.json"), "warning")
    table = json.loads(run_on(WITH_PRIOR, WIDE, "query f.json x1").out)["table"]
    assert table[1]["probability"] == pytest.approx(WIDE.x1.mean(), abs=0.01)


def test_an_unchecked_distribution_names_a_method_that_needs_no_check(run_on):
    rows = pd.DataFrame(bursts(600, 24, 0.3, 0.4)).add_prefix("x")
    with limited(seconds=0):
        before = run_on(WITH_PRIOR, rows, "--method pl")
    after = run_on(WITH_PRIOR, rows, advice(before, "distribution-unchecked", OPTION))
    assert is_clear(after, "warning")
    assert all(
        abs(estimates(after)[name]["estimate"] - p["estimate"]) < p["se"] for name, p in estimates(before).items()
    )


def test_a_sampled_fit_that_stopped_short_goes_on_for_as_long_as_it_says(run_on):
    before = run_on(PAIRS, chain(6, 20_000, 2.0), "--method mcmle --max-iter 1")
    after = run_on(
        PAIRS, chain(6, 20_000, 2.0), "--method mcmle " + advice(before, "not-converged", r"`(--max-iter \d+)`")
    )
    assert is_clear(after, "warning") and estimates(after)["J[x2,x3]"]["estimate"] == pytest.approx(2.0, abs=0.1)


def test_more_restarts_reach_the_best_value_again(run_on):
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(150, 7))).add_prefix("x")
    before = run_on(CLASSES.format(3), rows, "--restarts 3")
    after = run_on(CLASSES.format(3), rows, advice(before, "local-maximum", OPTION))
    assert is_clear(after, "local-maximum")
    assert json.loads(after.out)["log_likelihood"] >= json.loads(before.out)["log_likelihood"] - 1e-6


def test_chains_get_their_burn_in_without_the_option(run_on, command):
    run_on(PAIRS, chain(6, 2_000, 3.0), "--method mle -o f.json")
    before = command("sample", "f.json", "-n", 50, "--burn-in", 1, "--seed", 0)
    needed = advice(before, "poor-mixing", r"without --burn-in it would be (\d+)")
    for options in ((), ("--burn-in", needed)):
        assert is_clear(command("sample", "f.json", "-n", 50, "--seed", 0, *options), "poor-mixing")


def test_a_guessed_header_is_settled_by_the_option_that_it_names(run_on):
    lettered = ROWS.replace({0: "a", 1: "b"}).set_axis(["a", "b", "c", "d"], axis=1)
    before = run_on(LEVELS, lettered, "")
    after = run_on(LEVELS, lettered, option := advice(before, "header-guessed", r"pass (--[a-z-]+)"))
    assert is_clear(after, "header-guessed") and json.loads(after.out)["n"] == len(ROWS) + (option == "--no-header")


def test_a_non_answer_leaves_the_scores(scratch, command):
    import pyreadstat

    labels = {1: "never", 2: "sometimes", 3: "often", 4: "Don't know"}
    rows = chain(2, 900, 1.0, (1, 2, 3))
    pyreadstat.write_sav(
        pd.concat([rows, pd.DataFrame({"x1": [4] * 60, "x2": [1] * 60})]),
        "d.sav",
        variable_value_labels=dict.fromkeys(rows, labels),
    )

    def fit(domain):
        Path("m.bm").write_text(f"visible x[*] : {domain}\nterm b = each(x)\nterm J = pairs(x)", encoding="utf-8")
        return command("fit", "m.bm", "d.sav", "--json")

    after = fit("1..3 " + advice(fit("1..4"), "scored-non-answer", "add `(missing [^`]*)`"))
    assert is_clear(after, "warning") and estimates(after)["J[x1,x2]"]["estimate"] == pytest.approx(1.0, abs=0.2)


def test_an_alignment_gets_the_identity_and_the_domain_that_were_meant(scratch, command):
    letters = np.random.default_rng(0).choice(list("ACDE"), (40, 3))
    Path("a.fa").write_text("".join(f">s{i}\n{''.join(row)}\n" for i, row in enumerate(letters)), encoding="utf-8")

    def check(domain, *options):
        Path("m.bm").write_text(f"visible s[*] : {domain}\nterm h = each(s)\nprior h ~ normal(0, 1)", encoding="utf-8")
        return command("check", "m.bm", "a.fa", "--no-time", *options)

    assert advice(check("rna"), "unknown-letters", "domain the right one, `(protein)`")
    identity = advice(check("protein", "--reweight", 0.2), "low-identity", r"give (\d\.\d)")
    assert identity == "0.8" and is_clear(check("protein", "--reweight", identity), "warning")


def test_letters_that_no_font_has_stay_text_in_an_svg(run_on, command):
    run_on(PAIRS, ROWS.rename(columns={"x1": "\U00013000\U00017000"}), "--method mle -o f.json")
    suffix = advice(command("plot", "f.json", "-o", "p.png"), "missing-letters", r"An (\.svg) file")
    assert is_clear(command("plot", "f.json", "-o", f"p{suffix}"), "warning")
    assert "\U00017000" in Path("p.svg").read_text(encoding="utf-8")

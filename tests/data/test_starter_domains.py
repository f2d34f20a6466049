"""The domains and the prior that `init` proposes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fits import quiet

import lpsdsl
from lpsdsl.data import read_data, starter_model
from lpsdsl.data.starter.domains import sentinels
from lpsdsl.language import parse
from lpsdsl.patterns import MISSING

COIN = [0, 1, 1, 0, 0] * 12


def proposed(cells, wrap=dict):
    table = wrap({"v": cells if len(cells) == 60 else cells * (60 // len(cells)), "coin": COIN})
    starter = starter_model(table)
    dataset = read_data(table, parse(starter.text).declarations, starter.options)
    return dataset.variables[0], dataset, starter


@pytest.mark.parametrize(
    "pair",
    """Unchecked/Checked Disagree/Agree Not_selected/Selected Absent/Present Nein/Ja Non/Oui No/Sí Não/Sim Nie/Tak
    Nee/Ja Nej/Ja Ei/Kyllä Нет/Да Non-smoker/Smoker incorrect/correct No,_never/Yes,_once FALSCH/WAHR""".split(),  # noqa: SIM905
)
def test_two_labels_are_ordered_by_meaning(pair):
    low, high = pair.replace("_", " ").split("/")
    variable, _, starter = proposed([high, low])
    assert variable.state_names == (low, high) and "guess" not in starter.text


@pytest.mark.parametrize("pair", [["male", "female"], [1, 2], ["f", "n"], ["f", "y"]])
def test_any_other_order_is_called_a_guess_beside_the_line(pair):
    variable, dataset, starter = proposed(pair)
    line = next(line for line in starter.text.splitlines() if line.startswith("visible v"))
    assert "the order is a guess" in line and len(set(dataset.patterns.rows.states[:, 0])) == 2
    assert set(variable.state_names) == set(map(str, pair))


@pytest.mark.parametrize(
    ("values", "found"),
    [
        ([-9, 1, 2], [-9]),
        ([0, 1, 9], [9]),
        ([1, 2, 7, 9], [7, 9]),
        ([-2, -1, 1, 2, 3, 98, 99], [-2, -1, 98, 99]),
        ([1, 2, 3, 4, 5, 6, 7, 9], [9]),
        (range(11), []),
        ([-2, -1, 1, 2], []),
        ([-1, 0, 1], []),
        ([0, 1, 2, 3, 5, 6, 9], []),
        ([0, 99], []),
    ],
)
def test_sentinels_stand_apart(values, found):
    assert sentinels(list(map(str, values))) == found


def test_missing_codes_are_no_levels_and_a_sentinel_is_pointed_out():
    variable, dataset, starter = proposed(["0", "1", ".a", "#NULL!", "-9", "#DIV/0!"])
    assert variable.state_names == ("0", "1") and "missing -9" in starter.text
    assert dataset.patterns.counts @ (dataset.patterns.rows.states[:, 0] == MISSING) == 40
    assert "-9 stands apart" in starter.warnings[0].message


@pytest.mark.parametrize("cells", [[1, None], ["x", ""], ["Dog", ""], ["1", "NA"]])
def test_tick_boxes_have_two_states(cells):
    _, dataset, starter = proposed(cells)
    assert dataset.patterns.counts @ dataset.patterns.rows.states[:, 0] == 30 and "tick boxes" in starter.text


def test_a_source_keeps_its_order_of_levels():
    order, cells = ["small", "medium", "large"], ["large", "small", "medium"] * 20
    ordered = proposed(pd.Categorical(cells, order, ordered=True), pd.DataFrame)[0].domain
    assert (ordered.values, ordered.words) == ((1, 2, 3), tuple(order))
    assert proposed(pd.Categorical(cells, order), pd.DataFrame)[0].domain.levels == tuple(order)
    assert proposed(pl.Series(cells, dtype=pl.Enum(order)), pl.DataFrame)[0].domain.levels == tuple(order)
    assert proposed(["Often", "Rarely", "Sometimes"])[0].domain.words == ("Rarely", "Sometimes", "Often")


@quiet
def test_the_prior_spares_well_determined_weights_however_scores_are_numbered():
    rng = np.random.default_rng(0)
    scores = np.digitize(rng.normal(size=(150, 1)) + 0.6 * rng.normal(size=(150, 3)), [-1.2, -0.4, 0.4, 1.2])
    found = []
    for table in (scores, scores + 101, 2 - scores):
        text = lpsdsl.starter_model(table)
        assert "\nprior J" in text
        fit = lpsdsl.compile_model(text, table).fit(method="mle")
        found.append(fit.theta[-3:])
    plain = lpsdsl.compile_model(text.replace("\nprior", "\n#"), table).fit(method="mle")
    errors = np.array(list(plain.bse.values()))[-3:]
    assert np.allclose(found, found[0], atol=1e-5) and (abs(found[0] - plain.theta[-3:]) < errors / 4).all()


@quiet
def test_a_score_that_one_item_never_takes_gets_a_finite_weight():
    table = np.random.default_rng(1).integers(1, 5, (80, 3))
    table[table[:, 0] == 3, 0] = 2
    text = lpsdsl.starter_model(table)
    assert "x[*] : 1..4" in text
    fit = lpsdsl.compile_model(text, table).fit(method="mle")
    assert fit.converged and np.isfinite(fit.theta).all()


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["1", "2", "-"], "`-` stands apart"),
        (["Oslo", "Oslo.", "Rome"], "kept apart"),
        (["p", "q", "Total"], "sums"),
    ],
)
def test_levels_that_may_be_slips_are_pointed_out(cells, doubt):
    assert doubt in proposed(cells)[2].warnings[0].message

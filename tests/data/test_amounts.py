"""Counts, sampling weights and measurements, told apart by `init` and by a fit."""

import itertools

import numpy as np
import pandas as pd
import pytest
from data.declaring import codes, group, read, scalars

from lpsdsl.data import ReadOptions, read_data, starter_model
from lpsdsl.errors import DataError
from lpsdsl.language import parse

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(RNG.integers(0, 2, (120, 4)), columns=list("abcd"))
WIDE = pd.DataFrame(RNG.integers(0, 2, (120, 30)), columns=[f"q{j}" for j in range(30)])
CELLS = pd.DataFrame(itertools.product("xyz", "uv", "pq"), columns=list("abc"))
COUNTS = RNG.integers(20, 90, 12)
KILOGRAMS, EXPANSIONS = RNG.integers(55, 100, 120), RNG.integers(500, 9000, 120)


@pytest.mark.parametrize(
    ("table", "counts", "weights", "doubted"),
    [
        (CELLS.assign(Freq=COUNTS), "Freq", None, False),
        (CELLS.assign(weight=COUNTS), "weight", None, False),
        (CELLS.assign(id=range(12), n=COUNTS, percent=100 * COUNTS / COUNTS.sum()), "n", None, False),
        (CELLS.assign(people=COUNTS), "people", None, True),
        (CELLS.assign(people=COUNTS).to_numpy(), "4", None, True),
        (CELLS.assign(freq=100 * COUNTS / COUNTS.sum()), "freq", None, True),
        (PEOPLE.assign(weight=EXPANSIONS), None, "weight", True),
        (WIDE.assign(weight=EXPANSIONS), None, "weight", True),
        (PEOPLE.assign(weight=EXPANSIONS / EXPANSIONS.mean()), None, "weight", False),
        (PEOPLE.assign(pweight=EXPANSIONS), None, "pweight", False),
        (PEOPLE.assign(height=KILOGRAMS + 100, weight=KILOGRAMS), None, None, False),
        (PEOPLE.assign(birth_weight=EXPANSIONS), None, None, False),
        (PEOPLE.assign(weight=KILOGRAMS), None, None, True),
        (PEOPLE.assign(count=KILOGRAMS), None, None, True),
        (PEOPLE.assign(drink_freq=KILOGRAMS % 5), None, None, False),
        (WIDE.assign(freq=KILOGRAMS % 5), None, None, True),
        (WIDE.assign(age=KILOGRAMS), None, None, False),
    ],
)
def test_init_goes_by_shape_and_name_and_says_when_it_cannot_tell(table, counts, weights, doubted):
    starter = starter_model(table)
    assert (starter.options.counts, starter.options.weights, bool(starter.warnings)) == (counts, weights, doubted)
    assert ("# CHECK" in starter.text) == doubted
    read_data(table, parse(starter.text).declarations, starter.options)


def test_a_guessed_option_can_be_left_out():
    table = PEOPLE.assign(weight=EXPANSIONS)
    dataset = read_data(table, parse(starter_model(table).text).declarations, ReadOptions())
    assert len(dataset.variables) == 4 and codes(dataset) == ["unread-weights"]


def test_init_finds_a_survey_design_and_doubts_repeated_people():
    options = starter_model(PEOPLE.assign(wt=EXPANSIONS, stratum=KILOGRAMS % 3, psu=EXPANSIONS % 4)).options
    assert (options.weights, options.strata, options.cluster) == ("wt", "stratum", "psu")
    repeated = PEOPLE.assign(subject=np.arange(120) // 4)
    assert "leave out --cluster" in starter_model(repeated).warnings[0].message
    assert not starter_model(repeated, ReadOptions(cluster="subject")).warnings


def test_a_fit_does_not_call_kilograms_counts():
    table = PEOPLE.assign(height=KILOGRAMS + 100, weight=KILOGRAMS)
    assert not codes(read(table, scalars("a b")))
    assert codes(read(table.drop(columns="height"), scalars("a b"))) == ["unread-weights"]
    assert codes(read(CELLS.assign(weight=COUNTS), scalars("a b", "categorical"))) == ["unread-counts"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CELLS.assign(freq=(100 * COUNTS / COUNTS.sum()).round(1)), "percentages"),
        (CELLS.assign(percent=COUNTS), "percentages"),
        (CELLS.assign(n=COUNTS + 0.5), "fractions"),
        (PEOPLE.assign(w=EXPANSIONS), "weights"),
        (WIDE.assign(weight=EXPANSIONS), "weights"),
        (CELLS.assign(weight=COUNTS), None),
        (pd.concat([CELLS, CELLS]).assign(n=np.tile(COUNTS, 2)), None),
    ],
)
def test_counts_that_are_something_else_are_pointed_out_and_still_counted(table, cause):
    dataset = read(table, group("categorical"), counts=table.columns[-1])
    assert codes(dataset) == ["not-counts"] * bool(cause)
    assert not cause or cause in dataset.warnings[0].message
    assert dataset.patterns.total == pytest.approx(table.iloc[:, -1].sum())


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (PEOPLE.corr().round(1).to_csv(), "correlations"),
        (PEOPLE.cov().to_csv(index=False, header=False), "correlations"),
        (PEOPLE.corr().where(np.tri(4, dtype=bool)).round(2).to_csv(), "correlations"),
        (PEOPLE.describe().to_csv(), "summary statistics"),
        (PEOPLE.describe().T.to_csv(), "summary statistics"),
        ("hair,brown,blue,green\nblack,68,20,5\nbrown,119,84,29\nred,26,17,14\nblond,7,94,16\n", "cross table"),
        ("dept,sex,in,out\nA,m,512,313\nA,f,89,19\nB,m,353,207\nB,f,17,8\n", "cross table"),
    ],
)
def test_results_are_not_taken_for_data(saved, table, kind):
    with pytest.raises(DataError, match=f"is not raw data: it looks like .*{kind}"):
        starter_model(saved(table))


def test_a_stray_word_does_not_hide_the_counts():
    with pytest.raises(DataError, match="row 12, column `Freq`: `about 5` is not a finite number"):
        starter_model(CELLS.assign(Freq=[*COUNTS[:-1], "about 5"]))

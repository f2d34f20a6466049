import pytest
from data.declaring import codes, counted, group, labels, read, scalars

from lpsdsl.errors import DataError


def table(*names):
    return {name: [0, 1] for name in names}


def columns(dataset):
    return [variable.column for variable in dataset.variables]


def test_an_open_group_takes_what_nothing_else_claims():
    source = table("", "a", "id", "b", "n", "z", "site")
    dataset = read(source, group(excluded=["id"]), scalars("z"), counts="n", where={"site": "1"})
    assert labels(dataset) == ["a", "b", "z"]
    assert [variable.group for variable in dataset.variables] == ["x", "x", "z"]


def test_from_goes_in_pattern_order_and_then_file_order():
    source = table("low mood", "PCL2", "other", "PCL1", "PCL[total]")
    dataset = read(source, group(sources=["PCL*", "low mood"], excluded=["*[total]"]))
    assert labels(dataset) == ["PCL2", "PCL1", "low mood"]


def test_from_gives_declared_variables_their_columns():
    dataset = read(table("Q1", "Q2", "Sex?"), scalars("a b", sources=["Q*"]), scalars("s", sources=["sex?"]))
    assert (labels(dataset), columns(dataset)) == (["a", "b", "s"], ["Q1", "Q2", "Sex?"])


def test_a_wildcard_keeps_to_its_letter_case_where_that_matches():
    assert labels(read(table("A1", "A2", "age"), group(sources=["A*"]))) == ["A1", "A2"]
    assert labels(read(table("a1", "a2", "b"), group(sources=["A*"]))) == ["a1", "a2"]


def test_a_named_column_is_not_left_to_a_wildcard():
    dataset = read(table("q1", "q2", "q_sex"), group(sources=["q*"]), scalars("q_sex", role="given"))
    assert labels(dataset) == ["q1", "q2", "q_sex"]


def test_names_match_in_any_case_spacing_and_composition():
    source = {" Sleep ": [0], "E\u0301TE\u0301": [1], "睡眠": [1]}
    assert counted(read(source, scalars("été sleep 睡眠"))) == {(1, 0, 1): 1}


def test_names_that_differ_only_in_case_stay_apart():
    assert counted(read({"a": [0], "A": [1]}, scalars("A a"))) == {(1, 0): 1}


def test_a_misspelt_exception_is_pointed_out():
    assert codes(read(table("a", "gender"), group(excluded=["gendre"]))) == ["unknown-column"]


@pytest.mark.parametrize(
    ("source", "declarations", "parts"),
    [
        (table("sleap", "b"), [scalars("sleep b")], ["no column `sleep`", "model.bm:3:9", "mean `sleap`?"]),
        (table("a"), [scalars("a A")], ["no column `A`"]),
        (table("a"), [group(sources=["PCL*"])], ["no column `PCL*`"]),
        (table("a"), [scalars("a"), group()], ["no column left for `x[*]`"]),
        (table("q1", "q2", "q3"), [scalars("a b", sources=["q*"])], ["2 variables", "finds 3"]),
        (table("a"), [scalars("a"), scalars("b", sources=["a"])], ["read by both `a` and `b`"]),
        (table("a", "h"), [group(), scalars("h", role="hidden")], ["`h` is both"]),
        ([[0, 1, 1]], [scalars("a b")], ["3 columns", "2 variables"]),
        ([[0, 1, 1]], [group(excluded=["x2"])], ["`except` cannot leave out `x2`"]),
        ([[0, 1, 1]], [group(excluded=["3"])], ["`except` cannot leave out `3`"]),
        ([[0, 1, 1]], [group(sources=["x1", "x2"])], ["`from` cannot pick `x1`"]),
        ([[0, 1]], [group(sources=["2", "1"])], ["`from` cannot pick `2`"]),
        ([[0, 1, 1]], [scalars("g", sources=["3"]), group()], ["`from` cannot pick `3`"]),
        ([[0, 1]], [group(sources=["a*"]), group(name="y")], ["several [*] groups"]),
    ],
)
def test_columns_that_cannot_be_found_are_named(source, declarations, parts):
    with pytest.raises(DataError) as caught:
        read(source, *declarations)
    assert [part for part in parts if part not in str(caught.value)] == []


def test_without_names_a_from_that_agrees_with_the_order_is_accepted():
    declarations = [scalars("g", sources=["1"]), scalars("age", sources=["Age in years"]), group(sources=["x*"])]
    assert counted(read([[1, 0, 0, 1]], *declarations)) == {(1, 0, 0, 1): 1}

import pytest
from data.declaring import codes, counted, group, read, read_rows, scalars

from lpsdsl.data import ReadOptions
from lpsdsl.errors import DataError
from lpsdsl.schema import Domain


def states(cells, domain, **options):
    variables = read({"a": cells}, scalars("a", domain), **options).variables
    return read_rows({"a": cells}, variables, ReadOptions(**options)).states[:, 0].tolist()


def test_every_spelling_of_a_missing_cell():
    cells = ["1", "", " ", "NA", "nan", ".", "?", "N/A", "#N/A", "-99.0", "Refused"]
    assert states(cells, "binary", na=["-99", "refused"]) == [1] + [-1] * 10


def test_a_declared_level_wins():
    assert states(["NA", "EU", "", "?"], ["EU", "NA"]) == [1, 0, -1, -1]
    assert states(["1", "2.0"], Domain("binary", ("2", "1"))) == [1, 0]
    assert states(["aa", "Aa", "AA"], ["AA", "Aa", "aa"]) == [2, 1, 0]
    assert states(["1.10", "1.1"], ["1.1", "1.10"]) == [1, 0]
    assert states([" DARK  blue", "Rose\u0301"], ["rosé", "dark blue"]) == [1, 0]


def test_the_spelling_met_is_kept_and_noted():
    dataset = read({"a": ["No", "YES"], "b": ["TRUE", "TRUE"], "c": [1, 1], "d": [0, 1]}, group("spin"))
    assert [v.spelling for v in dataset.variables] == [("No", "YES"), ("FALSE", "TRUE"), ("0", "1"), ("0", "1")]
    assert "0/1 read as -1/+1 in `c`, `d`" in dataset.notes


@pytest.mark.parametrize(
    ("cells", "levels", "warnings"),
    [
        (["10", "9", "1.0", "1", "NA"], ("1", "9", "10"), []),
        (["b", "C", "a", " a "], ("a", "b", "C"), []),
        (["Male", "male", "Male", "Female"], ("Female", "Male"), ["similar-levels"]),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa"), ["similar-levels"]),
        (["1,000", "1", "2,000"], ("1", "1,000", "2,000"), []),
        (["north", "south", "Total"], ("north", "south", "Total"), ["total-row"]),
    ],
)
def test_levels_come_from_the_column(cells, levels, warnings):
    dataset = read({"a": cells}, scalars("a", "categorical"))
    assert (dataset.variables[0].domain.levels, codes(dataset)) == (levels, warnings)
    assert counted(dataset).keys() >= {(state,) for state in states(cells, "categorical")}


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("a,n\n0,1.234\n1,2\n", [1.234, 2]),
        ('a,n\n0,"1,234"\n1,2\n', [1234, 2]),
        ("a;n\n0;1,234\n1;2,5\n", [1.234, 2.5]),
        ("a;n\n0;1.234\n1;2,5\n", [1234, 2.5]),
        ("a;n\n0;1 234\n1;1.000.000\n", [1234, 1e6]),
    ],
)
def test_counts_with_commas_and_points(saved, text, counts):
    assert read(saved(text), counts="n").patterns.counts.tolist() == counts


def test_where_selects_rows_before_their_values_are_judged():
    source = {"a": [0, 1, 99, 1], "site": ["North", "south ", "east", "North"], "wave": [1.0, 1.0, 1.0, 2.0]}
    assert counted(read(source, where={"site": ["north", "South"], "wave": "1"})) == {(0,): 1, (1,): 1}
    assert counted(read(source, scalars("a"), where={"wave": "2"}, counts=[1, 2, 3, 4])) == {(1,): 4}
    with pytest.raises(DataError, match="`site` should be `west`, and holds `North`, `east`, `south`"):
        read(source, scalars("a"), where={"site": "west"})


def test_where_keeps_levels_apart_that_differ_only_in_case():
    source = {"a": [0, 1, 1], "gene": ["AA", "Aa", "aa"]}
    assert codes(read(source, where={"gene": "AA"})) == ["similar-levels"]


def test_columns_that_look_like_counts_or_identifiers_are_pointed_out():
    table = {"a": [0, 1, 1], "Freq": [12, 30, 7]}
    assert codes(read(table, scalars("a"))) == ["unread-counts"]
    assert "not read: `Freq`" in read(table, scalars("a")).notes
    assert codes(read(table, group("categorical"))) == ["counts-as-variable"]
    assert codes(read(table, counts="freq")) == []
    assert codes(read({"who": [f"p{i}" for i in range(12)]}, group("categorical"))) == ["identifier-column"]
    assert codes(read({"a": [0, 1, None], "n": [3, 4, 7]}, counts="n")) == ["total-row"]
    assert codes(read({"a": [0, 1], "b": ["", "NA"]})) == ["empty-column"]
    assert codes(read({"a": ["yes", "0"]})) == ["mixed-spellings"]


@pytest.mark.parametrize(
    ("text", "domain", "options", "parts"),
    [
        ("a,b\n0,1\n1,0\n99,1\n", "spin", {}, ["data.csv, line 4, column `a`: `99`", "model.bm:3:9", "^^^^", "--na"]),
        ("a,b\n1,1\n2,1\n", "binary", {}, ["line 3", "`binary {1, 2}`"]),
        ("a,b\n0,1\n-1,1\n", "spin", {}, ["line 3", "also holds 0"]),
        ("a,b\n0,1\n1,-1\n", "spin", {}, ["column `b`: `-1`", "`a` of the same declaration holds 0"]),
        ("a\n1\n6\n", range(1, 6), {}, ["`6` is not a whole number from 1 to 5"]),
        ("a\nred\ngren\n", ["red", "green"], {}, ["`gren` is not one of `red`, `green`", "did you mean `green`"]),
        ("a\n1\n\x1b[2J\n", "binary", {}, ["`\\x1b[2J`"]),
        ("a,n\n0,3\n1,-2\n", "binary", {"counts": "n"}, ["line 3, column `n`: `-2` is not a count"]),
        ("a,n\n0,3\n1,\n", "binary", {"counts": "n"}, ["line 3, column `n`: an empty cell is not a count"]),
        ("a;n\n0;3\n1;1.234\n", "binary", {"counts": "n"}, ["line 3", "could be 1234 or 1.2340"]),
        ("a,freq\n0,3\n", "binary", {"counts": "count"}, ["no column `count` to take the counts from"]),
        ("a,freq\n0,1\n1,30\n", "binary", {}, ["`30`", "--counts"]),
        ("a\n" + "".join(f"v{i}\n" for i in range(1001)), "categorical", {}, ["more than 1,000 different"]),
        ("a\n" + "".join(f"v{i}\n" for i in range(5000)), "categorical", {}, ["more than 1,000 different"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_values_are_explained(saved, text, domain, options, parts):
    with pytest.raises(DataError) as caught:
        read(saved(text), group(domain), **options)
    assert [part for part in parts if part not in str(caught.value)] == []

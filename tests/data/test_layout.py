import pytest
from data.declaring import codes, counted, frequencies, group, labels, read, scalars

from lpsdsl.errors import DataError

ROWS = [(0, 1, 1), (1, 0, 1), (1, 1, 0), (0, 1, 1)]
BODY = "0,1,1\n1,0,1\n1,1,0\n0,1,1\n"
SPACED = BODY.replace(",", " ")


@pytest.mark.parametrize(
    "text",
    [
        "My survey\na,b,c\n" + BODY,
        "My survey,,\n,,\na,b,c\n" + BODY + ",,\n",
        "Exported on Monday, by hand\n\na,b,c\n" + BODY,
        "Wave one, cleaned, final\n\na,b,c\n" + BODY,
        '# a 5" disk, copied, twice\n# more\na,b,c\n' + BODY + "# the end\n",
        "sep=:\na:b:c\n" + BODY.replace(",", ":"),
        "a,b,c\nDo you sleep?,Do you eat?,Do you run?\n" + BODY,
        'a,b,c\nSleep?,Eat?,Run?\n"{""ImportId"":""1""}","{""ImportId"":""2""}","{""ImportId"":""3""}"\n' + BODY,
        '"a" "b" "c"\n"1" 0 1 1\n"2" 1 0 1\n"7" 1 1 0\n"9" 0 1 1\n',
        "a,b,c\nann,0,1,1\nbo,1,0,1\ncy,1,1,0\ndi,0,1,1\n",
        ",a,b,c\n0,0,1,1\n1,1,0,1\n0,1,1,0\n1,0,1,1\n",
        "ID,a,b,c\n1,0,1,1\n2,1,0,1\n3,1,1,0\n4,0,1,1\n",
        "#,a,b,c\n1,0,1,1\n2,1,0,1\n3,1,1,0\n4,0,1,1\n",
        "a,b,c\n" + BODY.replace("\n", ",\n"),
        "a,b,c,\n" + BODY,
        "a,b,c\n0,1,1\n1,0,1\na,b,c\n1,1,0\n0,1,1\x1a",
        "# a,b,c\n" + BODY,
        "Spike words\n  a   b\tc \n" + SPACED,
        "A title with many words\na b c\n" + SPACED,
        'a , "b" ,c\n' + BODY,
        "a;b;c\n0,0;1,0;1,00\n1;0;1\n1.0;+1;0e0\n0;1.000e+00;1\n",
    ],
)
def test_headers_are_found(saved, text):
    dataset = read(saved(text))
    assert (labels(dataset), counted(dataset), codes(dataset)) == (["a", "b", "c"], frequencies(ROWS), [])


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        SPACED,
        "# made by a script\n" + BODY,
        "Spikes\n" + BODY,
        BODY.replace(",", ""),
        "patterns\n" + BODY.replace(",", ""),
        "-++\n+-+\n++-\n-++\n",
        BODY.replace("0", "No").replace("1", "Yes"),
        BODY.replace(",", ",0;").replace("\n", ",0\n"),
    ],
)
def test_without_a_header_columns_go_by_position(saved, text):
    assert counted(read(saved(text), scalars("u v w"))) == frequencies(ROWS)
    assert labels(read(saved(text))) == ["x1", "x2", "x3"]


def test_the_numbers_that_pandas_writes_are_a_header(saved):
    assert counted(read(saved("0,1,2\n" + BODY * 4))) == frequencies(ROWS * 4)
    assert counted(read(saved(",0,1\n0,1,1\n1,0,1\n2,1,1\n"))) == {(1, 1): 2, (0, 1): 1}


def test_a_doubtful_header_is_pointed_out_and_can_be_settled(saved):
    path = saved("red,small\nblue,large\nred,large\nblue,small\n")
    guessed = read(path, group("categorical"))
    assert (guessed.patterns.total, codes(guessed)) == (4, ["header-guessed"])
    assert codes(read(path, group("categorical"), header=False)) == []
    assert labels(read(path, group("categorical"), header=True)) == ["red", "small"]


def test_a_row_that_equals_the_header_stays_if_it_can_be_data(saved):
    path = saved("male,smoker\nmale,smoker\nfemale,never\nmale,smoker\n")
    assert read(path, scalars("male smoker", "categorical")).patterns.total == 3


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("answer\nstrongly agree\nagree\nstrongly agree\nnot at all\n", ("agree", "not at all", "strongly agree")),
        ("answer\nvery good\nvery bad\nvery good\n", ("very bad", "very good")),
        ("answer\n1,0\n0,0\n1,0\n", ("0", "1")),
        ("answer\n10\n11\n10\n", ("10", "11")),
    ],
)
def test_one_column_is_not_split(saved, text, levels):
    (variable,) = read(saved(text), group("categorical")).variables
    assert (variable.label, variable.domain.levels) == ("answer", levels)


def test_a_space_in_the_name_of_the_only_column(saved):
    assert labels(read(saved("Item 1\n0\n1\n1\n"))) == ["Item 1"]


def test_a_survey_tools_options_get_their_questions_name(saved):
    text = "id,Pets?,,Smoke?\n,Cat,Dog,Response\n71,1,0,1\n72,0,0,0\n75,1,1,0\n"
    assert labels(read(saved(text), group(excluded=["id"]))) == ["Pets?", "Pets?: Dog", "Smoke?"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n" + BODY + "1,0\n", "line 6: 2 fields, but the table has 3: `1,0`"),
        ("a,b,c\n1,0\n" + BODY, "line 2: 2 fields"),
        ("a,b,c\n1,0,1,1\n" + BODY, "line 2: 4 fields"),
        ("a,b,c\n" + BODY + "1,0,1,1\n", "line 6: 4 fields"),
        ("a,b\n" + BODY, "line 2: 3 fields, but the table has 2"),
        ("a,b,c,d\n" + BODY, "line 2: 3 fields, but the table has 4"),
        ("a b c d\n" + SPACED, "line 2: 3 fields, but the table has 4"),
        ("1,0\n" + BODY, "line 1: 2 fields"),
        ("0,oops,1\n" + BODY, "line 1, column 2: `oops`"),
        ("a,b,c\n0,oops,1\n" + BODY, "line 2, column `b`: `oops`"),
        ("011\n" * 20 + "01\n", "line 21: 2 characters"),
        ('a,b,c\n0,1,"1\n' + BODY, "line 2: a quote is never closed"),
        ('a,b,c\n0,1,"1\n0,1,"1"\n', "line 2: a quote is out of place"),
        ("a,,c\n" + BODY, "column 2 of"),
        ('Title\r\n\r\na,"b\r\nb",c\r\n0,1,1\r\n\r\n0,99,1\r\n', "line 7, column `b b`: `99`"),
    ],
)
def test_faults_name_their_line(saved, text, message):
    with pytest.raises(DataError) as caught:
        read(saved(text))
    assert message in str(caught.value)

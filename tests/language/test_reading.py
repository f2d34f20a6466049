"""Files, declarations and edges."""

import pickle

import pytest
from language.building import built

from lpsdsl.errors import ModelError
from lpsdsl.language import build, check_without_data, declared_variables, parse, parse_file, read_edges
from lpsdsl.language.parser import lark_parser
from lpsdsl.schema import Domain
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.display import show

MODEL = "visible x[3] : spin\nterm b = each(x)\n"


def test_the_grammar_has_no_conflict():
    assert lark_parser(strict=True).parse("const N = 1", start="statement").name.text == "N"


def test_labels_and_columns():
    program = parse(
        'visible a, s[2, 1], n[0..1] : spin\nhidden h1[2] : binary\ngiven sex, z : {f, m} from "Sex?", "Z"\n'
        'visible w[2] : 1..3 from "W*"'
    )
    assert not program.needs_data
    assert [(v.label, v.group, v.role, v.column) for v in declared_variables(program)] == [
        ("a", "a", "visible", "a"),
        ("s1_1", "s", "visible", "s1_1"),
        ("s2_1", "s", "visible", "s2_1"),
        ("n0", "n", "visible", "n0"),
        ("n1", "n", "visible", "n1"),
        ("h1_1", "h1", "hidden", None),
        ("h1_2", "h1", "hidden", None),
        ("sex", "sex", "given", "Sex?"),
        ("z", "z", "given", "Z"),
        ("w1", "w", "visible", None),
        ("w2", "w", "visible", None),
    ]


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("spin {dem, rep}", Domain("spin", ("dem", "rep"))),
        ("-1..1", Domain("integer", ("-1", "0", "1"))),
        ('{red, "dark \\"blue\\"", 02, -1.5}', Domain("categorical", ("red", 'dark "blue"', "02", "-1.5"))),
        ("categorical(1 + 1)", Domain("categorical", ("1", "2"))),
        ("categorical", Domain("categorical")),
    ],
)
def test_domains(text, domain):
    assert parse(f"visible v : {text}").declarations[0].domain == domain


def test_an_open_group_needs_data():
    program = parse('visible q[*] : binary from "PCL*", "low mood" except "PCL9"\nterm b = each(q)')
    (declared,) = program.declarations
    assert (declared.open_group, declared.sources, declared.excluded) == (
        "q",
        ("PCL*", "low mood"),
        ("PCL9",),
    )
    with pytest.raises(ModelError, match=r"(?s)1:1: `q\[\*\]` takes its variables.*give the data"):
        declared_variables(program)


@pytest.mark.parametrize(
    "terms",
    [
        'term t = q[50] * q["sleep"] * (c == red) * (c == 3)',
        "term t = order(9, q)\nterm u[i] = q[i] for i in 1..30",
        "term t[i] = q[i] / (4 - i) for i in q",
        "term t[i] = q[i] * q[i + 8] for i in q if i > 5",
        "term J = pairs(q)\nfix J[sleep, mood] = 0",
        "term t = c + d\nterm u = c == d",
        "hidden h : spin\nterm W = cross(q, h)",
        "term a = sum(q)\nterm b = q[1] + q[2] + q[3] + q[4]",
    ],
)
def test_no_mistake_rests_on_data_that_is_not_there(terms):
    program = parse("visible q[*] : binary\nvisible c : categorical\nvisible d : {p, r}\n" + terms)
    assert check_without_data(program) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x7fELF\x02\x01" + bytes(40), "m.bm, line 1: this is not text"),
        (b"#" * (limits.MAX_MODEL_BYTES + 1), "longer than a model may be"),
    ],
    ids=["binary", "too long"],
)
def test_unreadable_files(tmp_path, content, message):
    (tmp_path / "m.bm").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        parse_file(tmp_path / "m.bm")


def test_variables_must_be_the_declared_ones():
    program = parse(MODEL)
    with pytest.raises(ModelError, match="not the ones that <model> declares"):
        build(program, declared_variables(program)[1:], {})


def test_a_folder_or_a_missing_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.bm"):
        with pytest.raises(ModelError, match="cannot read the model"):
            parse_file(path)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_model_reads_in_the_encodings_that_windows_writes(tmp_path, encoding):
    (tmp_path / "m.bm").write_text("visible café : spin\nterm b = café", encoding)
    assert declared_variables(parse_file(tmp_path / "m.bm"))[0].label == "café"


def with_edges(folder, content):
    (folder / "m.bm").write_text('visible x[3] : spin\nterm J = edges("g.csv")', "utf-8-sig")
    (folder / "g.csv").write_text(content)
    program = parse_file(folder / "m.bm")
    return build(program, declared_variables(program), read_edges(program))


@pytest.mark.parametrize("content", ["x3,x2\nx1,x3\nx2,x3\n", 'from;to\r\n\r\n"x3"; x1\r\nx2;x3', "x1  x3\nx2 x3 \n"])
def test_edges_lie_beside_the_model(tmp_path, content):
    assert with_edges(tmp_path, content).weight_names == ["J[x1,x3]", "J[x2,x3]"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y1,y2\nx1,x2", "names `y1`, which is no variable's label"),
        ("x1,x2\nx1,x3,0.5", "g.csv, line 2: 3 fields"),
        ("x1,x1", "joins `x1` to itself"),
        ("", "g.csv is empty"),
        ("from,to", "yields nothing"),
    ],
)
def test_bad_edges(tmp_path, content, message):
    with pytest.raises(ModelError, match=message):
        with_edges(tmp_path, content)


def test_the_deepest_model_builds_prints_and_pickles():
    statistic = "x[1]"
    for _ in range(limits.MAX_NESTING - 1):
        statistic = f"x[2] + 1 * -({statistic})^1"
    text = f"{MODEL}term t = {statistic}"
    assert pickle.loads(pickle.dumps(parse(text))).text == text
    structure = built(text)
    assert show(pickle.loads(pickle.dumps(structure))) == show(structure)

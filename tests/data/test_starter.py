import io
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lpsdsl import compile_model
from lpsdsl.data import ReadOptions, read_data, starter_model
from lpsdsl.errors import DataError
from lpsdsl.language import build, parse

RNG = np.random.default_rng(2)


def drawn(values, rows=60):
    return [values[i] for i in np.random.default_rng(len(values) + rows).permutation(rows) % len(values)]


def completed(source, **options):
    program = parse((starter := starter_model(source, ReadOptions(**options))).text)
    return read_data(source, program.declarations, starter.options)


def test_domains_come_from_the_values_and_the_rest_is_left_out():
    source = {
        "Subject ID": [f"p{i % 30}" for i in range(60)],
        "smokes": drawn(["no", "yes", "NA"]),
        "spin": drawn([-1, 1]),
        "Rated (1/2)": drawn([1, 2]),
        "mood": drawn([1, 2, 3, 4]),
        "hair": drawn(["red", "dark brown", "None"])[::-1],
        "height": RNG.normal(size=60),
        "remarks": [f"remark {i}" for i in range(60)],
        "wave": [1] * 60,
    }
    domains = {v.column: (v.domain.kind, v.domain.levels) for v in completed(source).variables}
    assert domains == {
        "smokes": ("binary", ()),
        "spin": ("spin", ()),
        "Rated (1/2)": ("binary", ("1", "2")),
        "mood": ("integer", ("1", "2", "3", "4")),
        "hair": ("categorical", ("dark brown", "None", "red")),
    }
    fit = compile_model(starter_model(source).text, source).fit(source)
    assert fit.converged and np.isfinite(fit.theta).all()


def test_the_comment_gives_the_command_and_counts_are_no_variable(saved):
    path = saved("a;site;Freq\n0;x y;40\n1;x y;25\n-9;x y;3\n1;z;9\n", "my table.csv")
    text = starter_model(path, ReadOptions(na=["-9"], where={"site": "x y"})).text
    command = next(line for line in text.splitlines() if "lpsdsl fit" in line)
    assert shlex.split(command[1:])[3:] == [str(path), "--counts", "Freq", "--where", "site=x y", "--na=-9"]
    assert [member.label for each in parse(text).declarations for member in each.members] == ["a"]


@pytest.mark.parametrize(("rows", "has_prior"), [(12, True), (2000, False)])
def test_only_thin_data_gets_a_prior(rows, has_prior):
    text = starter_model(RNG.integers(0, 2, (rows, 4))).text
    assert ("\nprior " in text) == has_prior


def test_init_writes_the_model_and_the_command_that_it_prints_fits(command, scratch):
    Path("t.csv").write_text("a,b=c\n" + "0,no\n1,yes\n1,no\n0,yes\n" * 10 + "-9,no\n")
    run = command("init", "t.csv", "-o", "first.bm")
    assert "[guessed] -9 stands apart" in run.err
    assert command(*shlex.split(run.out.splitlines()[-1])[1:], "-o", "fit.json").status == 0
    assert command("query", "fit.json", "a", "--given", "b=c=yes").status == 0
    assert command("init", "t.csv", "-o", "t.csv").status != 0 and Path("t.csv").read_text().startswith("a,b")


def test_a_table_without_a_header_is_declared_in_order():
    text = "".join(f"{i % 2},{i % 3 + 1},{i * 1.5}\n" for i in range(40))
    model = starter_model(io.StringIO(text)).text
    variables = read_data(io.StringIO(text), parse(model).declarations).variables
    assert [variable.domain.kind for variable in variables] == ["binary", "integer", "real"]


def test_a_table_with_nothing_to_model_is_refused():
    with pytest.raises(DataError, match="`height` holds many different numbers"):
        starter_model({"height": RNG.normal(size=50)})


ODD = st.one_of(
    st.text('ab*"\\#{}, é睡\x1b\n1-', min_size=1, max_size=5).filter(str.strip),
    st.sampled_from(["x", "y", "in", "term", "each", "i", "k", "J", "1e5", "01", "1.50", "²", "x_2"]),
)


@settings(derandomize=True, deadline=None, max_examples=30)
@example({"1": None, "*": 3, "11": None})
@given(st.dictionaries(ODD, st.sampled_from([None, None, 3]) | st.lists(ODD, min_size=1, max_size=3), max_size=7))
def test_any_names_and_levels_give_a_model_that_builds(columns):
    kinds = {None: [0, 1], 3: [1, 2, 3]}
    source = {name: drawn(v if isinstance(v, list) else kinds[v]) for name, v in columns.items()}
    source["always there"] = drawn([0, 1])
    starter = starter_model(source)
    program = parse(text := starter.text)
    dataset = read_data(source, program.declarations, starter.options)
    build(program, dataset.variables, {})
    assert dataset.patterns.total == 60
    assert all(line.isprintable() for line in text.split("\n"))


def test_columns_that_are_named_by_number_do_not_look_like_a_repeated_header():
    rows = "".join(f"{a} {b} {20 + 7 * a + 3 * b * b}\n" for a in range(1, 5) for b in range(1, 5))
    text = starter_model(io.BytesIO(rows.encode()), ReadOptions()).text
    assert "--counts 3" in text and "repeats the header" not in text

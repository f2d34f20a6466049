"""Follows the advice that the reader and `init` give: the trouble must go, and the result equal a clean twin's.

A case has the advice as a pattern, the job that meets it, and the changes that follow it. In those, § stands for what
the pattern's group took from the message.
"""

import gzip
import io
import json
import re
import shlex
import sys
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import scipy.io
import scipy.sparse
from advice.test_fits import LEVELS, NAMED, PAIRS, chain

from lpsdsl import compile_model
from lpsdsl.errors import DataError

ROWS, COUNT = chain(3, 400), np.arange(400)
CSV, BARE = ROWS.to_csv(index=False), ROWS.to_csv(index=False, header=False)
TABLE = ROWS.value_counts().reset_index()
NOISE = np.random.default_rng(1).integers(1000, size=400)
SIZED, EACH = PAIRS.replace("*", "3"), LEVELS.partition("term J")[0]


@dataclass(frozen=True, eq=False)
class Job:
    """With `init`, that command writes the model, and `edits` are made in its text, which holds the command too."""

    model: str = PAIRS
    data: object = field(default_factory=lambda: ROWS)
    options: str = ""
    files: dict = field(default_factory=dict)
    line: str = "fit m.bm d.csv"
    init: str | None = None
    edits: dict = field(default_factory=dict)


def case(advice, job, twin=None, remains="", **changes):
    """`remains` matches the warnings that are about something else."""
    return pytest.param(advice, job, changes, twin or CLEAN, remains, id=advice[:40])


def write(name, content):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    if callable(content):
        content(name)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def run(command, job, advice=""):
    """The result, and all that the user is told on the way to it."""
    for name, content in {"d.csv": job.data, **job.files}.items():
        write(name, content)
    model, line, told = job.model, f"{job.line} {job.options}", ""
    if job.init is not None:
        started = command("init", "d.csv", *shlex.split(job.init.replace("§", advice)))
        if started.status:
            return started, started.err
        model = started.out
        for old, new in job.edits.items():
            model, count = re.subn(old, new.replace("§", advice), model)
            assert count
        line, told = re.search("lpsdsl (fit .*)", model)[1].replace("model.bm", "m.bm"), started.err + started.out
    write("m.bm", model.replace("§", advice))
    result = command(*shlex.split(line.replace("§", advice)), "--json")
    notes = json.loads(result.out).get("notes", []) if result.out else []
    return result, " ".join(" ".join([told, result.err, *notes]).replace("\n#", " ").split())


def figures(result):
    """Names and order are left out, since advice may change them."""
    fit = json.loads(result.out)
    if "parameters" not in fit:
        return pd.json_normalize(fit.get("rows", fit)).select_dtypes("number").to_numpy().ravel()
    return np.array([fit["n"], *np.sort([[p["estimate"], p["se"] or 0] for p in fit["parameters"]], axis=0).ravel()])


def with_cell(frame, column, value, row=0):
    return frame.astype({column: object}).assign(**{column: lambda rows: rows[column].mask(rows.index == row, value)})


def renamed(frame, *names):
    return frame.set_axis(names, axis=1)


def bare(frame):
    return frame.to_csv(index=False, header=False)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def mat(**arrays):
    return lambda path: scipy.io.savemat(path, arrays, appendmat=False)


def workbook(**sheets):
    def save(path):
        with open(path, "wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False)

    return save


def spss(frame, **labels):
    return lambda path: pyreadstat.write_sav(frame, path, variable_value_labels=labels)


def fasta(letters, name="s{}"):
    return "".join(f">{name.format(i)}\n{''.join(row)}\n" for i, row in enumerate(letters))


def declaring(x1):
    return f"visible x1 : {x1}\nvisible x[*] : binary\nterm b = each(x1, x)\nterm J = pairs(x1, x)\n"


def clause(text, model=PAIRS):
    return model.replace("\n", f" {text}\n", 1)


CLEAN, GAP = Job(), Job(data=with_cell(ROWS, "x1", "NA"))
ODD, MINUS = with_cell(ROWS, "x1", 99), with_cell(ROWS, "x1", -1)
AGED, NUMBERED = ROWS.assign(age=NOISE), ROWS.assign(id=NOISE)
THIRD = ROWS.assign(x1=np.where(COUNT % 3, ROWS.x1, 2))
TWO_GROUPS = 'visible x[{}] : binary\nvisible y[{}] : binary from "y*"\nterm b = each(x, y)\nterm J = pairs(x, y)'
FROM_FIT = {"f.json": lambda path: compile_model(PAIRS, ROWS).fit().save(path)}

COLUMNS = [
    case(r"did you mean `(x3)`", Job(declaring('binary from "xx3"')),
         model=declaring('binary from "§"').replace("x1", "y")),
    case(r"no column of d.csv; did you mean `(\w+)`", Job(clause('except "agee"'), ROWS.assign(age=NOISE % 2)),
         model=clause('except "§"')),
    case(r"name one of them as `(.*?)`",
         Job(declaring("binary"), renamed(ROWS[["x1", "x2", "x3", "x1"]], "x1", "x2", "x3", "x1")),
         model=declaring('binary from "§"').replace("[*] : binary", '[*] : binary from "x2", "x3"')),
    case(r"name one of them as `(.*?)`", Job(NAMED, pd.concat([TABLE, TABLE["count"]], axis=1), "--counts count"),
         options="--counts '§'"),
    case("give each a name of its own", Job(SIZED, renamed(ROWS[["x1", "x2", "x3", "x3"]], "x1", "x2", "x3", "x3")),
         data=ROWS.assign(y=ROWS.x3)),
    case(r"by its number, 1 to (\d)", Job(data=bare(TABLE), options="--counts count"), options="--counts §"),
    case(r"leave it out with `(except \"\")`", Job(data=renamed(AGED, "x1", "x2", "x3", "")), model=clause("§")),
    case("they must be the model's variables in the order", Job(SIZED, bare(AGED)), data=BARE),
    case("give the arrays their sizes", Job(TWO_GROUPS.format("*", "*"), BARE), model=TWO_GROUPS.format(2, 1)),
    case("give the data a header, or remove", Job(clause('except "x4"'), bare(AGED)),
         data=renamed(AGED, "x1", "x2", "x3", "x4")),
    case("or remove the column", Job(clause('except "x4"'), bare(AGED)), data=BARE),
    case("drop `from`", Job(clause('from "q*"'), BARE), model=PAIRS),
    case("leave the column out with `except`", Job(declaring('binary from "a"'), renamed(AGED, "a", "x2", "x3", "x1")),
         model=declaring('binary from "a"').replace("[*] : binary", '[*] : binary except "x1"')),
    case(r"it is ignored; did you mean `(x3)`",
         Job(data=renamed(GAP.data[:3], "x1", "x2", "xx3"), files=FROM_FIT, line="predict f.json d.csv"),
         Job(data=GAP.data[:3], files=FROM_FIT, line="predict f.json d.csv"), data=GAP.data[:3]),
    # The way to leave a column out depends on how the model came by it.
    case(r"identifier; leave it out with `(.*?)`", Job(data=NUMBERED), model=clause("§")),
    case(r"another domain, or leave it out with `(.*?)`", Job(data=ROWS.assign(**{'"Age" ' * 12 + "?": NOISE})),
         model=clause("§")),
    case(r"otherwise leave it out with `(.*?)`", Job(data=ROWS.assign(weight=0.5 + NOISE / 1000)),
         remains="unread-weights", model=clause("§")),
    case("or take it out of the model", Job("visible age : binary\nterm a = age\n" + NAMED, AGED), model=NAMED),
    case("or take it out of the data", Job(data=bare(AGED)), data=BARE),
    case("out of the model and the data", Job(PAIRS.replace("*", "4"), bare(AGED)), model=SIZED, data=BARE),
    case(r"If it is one, leave it out with `(.*?)`", Job(LEVELS, ROWS.assign(id=NOISE % 3)), model=clause("§", LEVELS)),
    case("If it is one, take it out of the data", Job(LEVELS, bare(NUMBERED[:40]), line="check m.bm d.csv --no-time"),
         data=BARE, line=CLEAN.line),
    case(r"if the column holds counts, name it with (--counts)", Job(data=TABLE), options="§ count"),
    case(r"if the column holds weights, name it with (--weights)", Job(data=ROWS.assign(pw=2.5)),
         Job(data=ROWS.assign(w=1), options="--weights w"), options="§ pw"),
]  # fmt: skip

SWAPPED = spss(ROWS + 1, x1={1: "2", 2: "1"})
CODES = ROWS.assign(x1=np.where(ROWS.x1, "US", "EU"))
DOSE = "visible x1 : binary\ngiven dose : real\nterm a = x1\nterm b = x1 * dose\n"
DOSES = Job(DOSE, ROWS.assign(dose=1 + NOISE / 1000))
MANY = pd.concat([ROWS] * 3).assign(dose=np.random.default_rng(0).random(1200)).sample(frac=1, random_state=0)
HEADED = pd.concat([CODES, pd.DataFrame([CODES.columns], columns=CODES.columns)]).replace({0: "a", 1: "b"})
SUBJECT = declaring("{EU, US}").replace("x1", "subject")
FAR_RIGHT = pd.DataFrame(0, TABLE.index, range(300)).add_prefix("q").join(TABLE)
SUMMED = pd.concat([TABLE, pd.DataFrame({"count": [400]})])

VALUES = [
    case(r"as in `(binary .*?)`", Job(data=ROWS + 1), model=PAIRS.replace("binary", "§")),
    case(r"as in `(binary .*?)`", Job(data=ROWS.replace({0: "in", 1: "out, far"})), model=PAIRS.replace("binary", "§")),
    case(r"as in `(binary .*?)`", Job(data=ROWS + 0.5), model=PAIRS.replace("binary", "§")),
    case("name it with --na or `missing`", Job(data=ODD), GAP, model=clause("missing 99")),
    case("declare it with another domain", Job(declaring("binary"), THIRD + np.array([5, 0, 0])),
         Job(declaring("{0, 1, 2}"), THIRD), model=declaring("categorical")),
    case("name it with --na; for three states", Job(data=MINUS), GAP, options="--na -1"),
    case(r"for three states, declare (\S+)", Job(declaring("spin"), THIRD - [1, 0, 0]),
         Job(declaring("-1..1"), THIRD - [1, 0, 0]), model=declaring("§")),
    case("name it with --na; otherwise", Job(data=ROWS.assign(x1=np.where(COUNT, 1, -1))),
         Job(data=ROWS.assign(x1=np.where(COUNT, "1", "NA"))), "no-finite-estimate", options="--na x1=-1"),
    case("declare the columns apart", Job(data=ROWS.assign(x1=2 * ROWS.x1 - 1)), model=declaring("binary")),
    case("name it with --na or `missing`; otherwise", Job(PAIRS.replace("binary", "0..1"), ODD), GAP,
         options="--na 99"),
    case("name it with --na or `missing`; otherwise",
         Job(SUBJECT, renamed(with_cell(CODES, "x1", "--"), "subject", "x2", "x3")), GAP,
         model=clause('missing "--"', SUBJECT)),
    case("add it to the domain", Job(declaring("{0, 1}"), THIRD), Job(LEVELS, THIRD), model=declaring("{0, 1, 2}")),
    case("did you mean `US`", Job(declaring("{EU, US}"), with_cell(CODES, "x1", "USA", ROWS.x1.idxmax())), data=CODES),
    case(r"order meant, as in `(.*?)`",
         Job(declaring("{1, 2}").replace("[*] : binary", "[*] : binary {1, 2}"), SWAPPED),
         Job(declaring("1..2"), ROWS.assign(x1=ROWS.x1 + 1)),
         model=declaring("§").replace("[*] : binary", "[*] : binary {1, 2}")),
    case(r"its label and its code: `(.*?)`",
         Job(NAMED, spss(ROWS.assign(g=1 + COUNT % 2), g={1: "2", 2: "1"}), "--where g=2"), Job(data=ROWS[::2]),
         options="--where 'g=§'"),
    case(r"add `(missing NA)`", Job(declaring("categorical"), with_cell(CODES, "x1", "NA")), GAP,
         model=declaring("categorical §")),
    case(r"a measurement as `given … : (real)`", Job(DOSE.replace("real", "categorical"), MANY), Job(DOSE, MANY),
         model=DOSE.replace("real", "§")),
    case("or with other than three decimals", Job(DOSE, DOSES.data.to_csv(index=False, sep=";", float_format="%.3f")),
         DOSES, data=DOSES.data.to_csv(index=False, sep=";", float_format="%.4f")),
    case("without thousands separators",
         Job(data=TABLE.assign(count=TABLE["count"].map("{},000".format)), options="--counts count"),
         Job(data=TABLE * [1, 1, 1, 1000], options="--counts count"), data=TABLE * [1, 1, 1, 1000]),
    case("If a line repeats the header, delete it", Job(LEVELS, HEADED), data=HEADED[:-1]),
    case("If it is their sum, delete it", Job(data=SUMMED, options="--counts count"), data=SUMMED[:-1]),
    case("Multiply it out", Job(data=TABLE.assign(count=TABLE["count"] / 4), options="--counts count"), data=TABLE),
    case(r"or a measurement, .* name it with (--weights) instead",
         Job(data=ROWS.assign(pweight=25), options="--counts pweight"),
         Job(data=ROWS.assign(w=1), options="--weights w"), options="§ pweight"),
    case("a column holds one or the other", Job(data=TABLE, options="--counts count --weights count"),
         options="--counts count"),
    case("a column holds one or the other", Job(NAMED, FAR_RIGHT, "--counts count --weights count"),
         options="--counts count"),
    case(r"to act on.*did you mean `(x1)`", Job(data=ROWS, options="--na xx1=99"), GAP, data=ODD, options="--na §=99"),
    case("a comparison such as (age>=18)", Job(data=AGED, options="--where age"), Job(data=ROWS[NOISE >= 18]),
         options="--where §"),
    case(r"or a date such as (\S+)",
         Job(data=ROWS.assign(day=np.where(COUNT % 2, "2020-01-05", "2020-02-05")), options="--where day>31/01/2020"),
         Job(data=ROWS[::2]), options="--where day>§"),
    case("if it marks a missing cell, name it with --na",
         Job(data=with_cell(AGED, "age", "none"), options="--where age>=0"), Job(data=ROWS[1:]),
         options="--where age>=0 --na none"),
]  # fmt: skip

SPACED = "first item second item the third\n" + BARE.replace(",", " ")
NOTED = ROWS.assign(note="so, so")
WIDE = ROWS.to_numpy().T
FIELDS = PAIRS.replace("term J = pairs(x)", "prior b ~ normal(0, 1)")
CYRILLIC = renamed(ROWS, "сон", "боль", "ѓ")

FILES = [
    case(r"no such file; did you mean `(.*?)`", Job(line="fit m.bm dd.csv"), line="fit m.bm §"),
    case("copy or download it again", Job(data=gzip.compress(CSV.encode())[:-30]), data=gzip.compress(CSV.encode())),
    case("unpack it and name the data", Job(data=zipped(rows=CSV, readme="Three items")), data=CSV),
    case("unpack it first", Job(data=zipped(rows=CSV).replace(b"\x14\0\0\0\0\0", b"\x14\0\0\0\x09\0")), data=CSV),
    case("is JSON; save the table as CSV", Job(data=ROWS.to_json(orient="records")), data=CSV),
    case(r"unknown encoding .*; try (\S+),", Job(options="--encoding ansi"), options="--encoding §"),
    case("name its encoding with --encoding", Job(data=CYRILLIC.to_csv(index=False).encode("utf-32-le")),
         options="--encoding utf-32-le"),
    case(r"Windows-1252 \(see --encoding", Job(data=CYRILLIC.to_csv(index=False).encode("cp1251")),
         options="--encoding cp1251"),
    case("--sep takes one character, or (tab)", Job(data=CSV.replace(",", "\t"), options="--sep tabs"),
         options="--sep §"),
    case(r"as one column \(see --sep", Job(EACH, BARE.replace(",", "")), Job(EACH, (ROWS @ [4, 2, 1]).to_frame("x")),
         options="--sep ,"),
    case("put quotes round a value", Job(NAMED, ROWS.assign(note="so").to_csv(index=False) + "0,0,0,so, so\n"),
         Job(data=CSV + "0,0,0\n"), data=ROWS.assign(note="so").to_csv(index=False) + '0,0,0,"so, so"\n'),
    case("write a missing cell as NA", Job(data=(CSV + "1,0\n").replace(",", "\t")), Job(data=CSV + "1,0,\n"),
         data=(CSV + "1,0,NA\n").replace(",", "\t")),
    case("start a line that is no row with #", Job(data=CSV + "Source: a survey\n"), data=CSV + "# Source: a survey\n"),
    case('inside quotes, write " as ""', Job(NAMED, NOTED.to_csv(index=False).replace("so, so", 'a "b" c')),
         data=NOTED.to_csv(index=False).replace("so, so", 'a ""b"" c')),
    case("put each name in quotes", Job(data=SPACED), data=re.sub(r"([a-z]+ [a-z]+)", r'"\1"', SPACED)),
    case(r"could number the columns. If that is wrong, pass (\S+)\.", Job(data=renamed(ROWS[["x1", "x2"]], 0, 1)),
         Job(data=ROWS[["x1", "x2"]]), options="§"),
    case(r"since it numbers the columns. If that is wrong, pass (\S+)\.",
         Job(LEVELS + "prior b, J ~ normal(0, 1)", "0,1,2\n" + BARE),
         Job(LEVELS + "prior b, J ~ normal(0, 1)", CSV + "0,1,2\n"), options="§"),
    case(r"resembles the rows below. If that is wrong, pass (\S+)\.",
         Job(LEVELS, renamed(ROWS.replace({0: "a", 1: "b"}), "a", "b", "b")), options="§"),
    case(r"one of 2 \(see --sheet", Job(data=workbook(pilot=ROWS[:99], main=ROWS)), options="--sheet main"),
    case("name one with --sheet", Job(data=workbook(cover=pd.DataFrame(), main=ROWS), options="--sheet 1"),
         options="--sheet main"),
    case("choose one with --array NAME", Job(data=mat(pilot=WIDE.T[:9], main=WIDE.T)), options="--array main"),
    case(r"no array `mian`; did you mean `(\w+)`", Job(data=mat(pilot=WIDE.T[:9], main=WIDE.T), options="--array mian"),
         options="--array §"),
    case(r"If it is, add (--axes \S+);", Job(data=mat(cells=WIDE)), options="§"),
    case(r"\[transposed\].*If it is, add (--axes \S+);", Job(data=npy(WIDE), line="check m.bm d.csv --no-time"),
         line=CLEAN.line, options="§"),
    case(r"\[transposed\].*if not, (--axes \w+,\w+)", Job(FIELDS, npy(WIDE[:, :100])),
         Job(FIELDS, pd.DataFrame(WIDE[:, :100]).add_prefix("x")), "few-rows", options="§"),
    case(r"for a dense array, add (--axes \S+)", Job(data=npy(np.tile(WIDE.astype(np.int8), 251))),
         Job(data=TABLE * [1, 1, 1, 251], options="--counts count"), options="§"),
    case(r"three axes are, as in (--axes \S+)", Job(data=npy(WIDE.reshape(3, 40, 10).transpose(1, 0, 2))),
         Job("time by trial\n" + PAIRS, ROWS.assign(trial=COUNT // 10)), options="§"),
    case("--axes lists `rows`, `columns`", Job(data=npy(WIDE), options="--axes cells,bins"),
         options="--axes columns,rows"),
]  # fmt: skip

WEIGHED = ROWS.assign(w=1 + NOISE % 3)
SURVEY = WEIGHED.assign(s=np.minimum(COUNT // 130, 3), c=np.where(COUNT < 390, COUNT % 10, 0))
APART = SURVEY.assign(c=10 * SURVEY.s + SURVEY.c)
FINITE = APART.assign(fpc=50 + APART.s)
JACKKNIFE = WEIGHED.assign(**{f"rw{k + 1}": WEIGHED.w * (k != COUNT % 20) * 20 / 19 for k in range(20)})
REPLICATES = '--weights w --replicate-weights "rw*" --replicate-method jk1'
REPLICATED = Job(NAMED, JACKKNIFE, REPLICATES)
DESIGN = "--weights w --strata s --cluster c"
CLUSTERED = Job(NAMED, APART, "--weights w --cluster c")
MERGED = Job(NAMED, APART.assign(s=APART.s.clip(upper=2)), DESIGN)

SURVEYS = [
    case("give it the weight 0", Job(data=with_cell(WEIGHED, "w", "NA"), options="--weights w"),
         Job(data=WEIGHED[1:], options="--weights w"), data=with_cell(WEIGHED, "w", 0)),
    case("fill it in, or delete the row", replace(CLUSTERED, data=with_cell(APART, "c", "")),
         replace(CLUSTERED, data=APART[1:]), data=with_cell(APART, "c", "")[1:]),
    case("merge it with a similar stratum", Job(NAMED, APART, DESIGN), MERGED, data=MERGED.data),
    case("first give each cluster a name of its own", Job(NAMED, SURVEY, DESIGN), CLUSTERED, data=APART,
         options=CLUSTERED.options),
    case("or leave out --strata and --fpc", Job(NAMED, FINITE, DESIGN + " --fpc fpc"), CLUSTERED,
         options=CLUSTERED.options),
    case("adding up their --fpc", Job(NAMED, FINITE, DESIGN + " --fpc fpc"),
         Job(NAMED, MERGED.data.assign(n=np.array([50, 51, 105])[MERGED.data.s]), DESIGN + " --fpc n"),
         data=MERGED.data.assign(fpc=FINITE.fpc.replace({52: 105, 53: 105}))),
    case("number of clusters in the stratum's whole population",
         Job(NAMED, APART.assign(fpc=0.31), CLUSTERED.options + " --fpc fpc"),
         Job(NAMED, APART.assign(n=100), CLUSTERED.options + " --fpc n"), data=APART.assign(fpc=100)),
    case(r'--replicate-weights with a pattern, such as ("rw\*")',
         Job(NAMED, JACKKNIFE, "--weights w --replicate-method jk1"), REPLICATED,
         options=REPLICATES.replace('"rw*"', "§")),
    case("replicates take both --weights", replace(REPLICATED, options=REPLICATES.removeprefix("--weights w")),
         REPLICATED, options=REPLICATES),
    case("needs the survey's --replicate-method: (jk1)", replace(REPLICATED, options=REPLICATES.rpartition(" --")[0]),
         REPLICATED, options=REPLICATES.replace("jk1", "§")),
    case("leave out --strata and --cluster",
         Job(NAMED, JACKKNIFE.assign(s=APART.s, c=APART.c), REPLICATES + " --strata s --cluster c"), REPLICATED,
         options=REPLICATES),
    case("multiply them by the weights", Job(NAMED, JACKKNIFE.assign(w=JACKKNIFE.w * 100), REPLICATES), REPLICATED,
         data=JACKKNIFE * np.repeat([1, 100], [3, 21])),
]  # fmt: skip

PANEL = ROWS.assign(person=COUNT // 10, day=COUNT % 10)
LAGS = "time day by person\n" + PAIRS + "term A = sum(x[i] * lag(x[i]) for i in x)\n"
DIARY, NAMED_LAGS = Job(LAGS, PANEL), LAGS.replace(PAIRS, NAMED)
DATES = pd.Timestamp("2024-03-01") + pd.to_timedelta(PANEL.day, "D")
UNEVEN = PANEL.assign(day=PANEL.day + NOISE / 1100)
IN_RUNS = ROWS.loc[ROWS.index.repeat(4)].assign(g=np.arange(1600) // 40)
MARKOV = """time day by person
visible x[*] : binary
hidden h : categorical(2)
term b = each(x, h), cross(x, h), h * lag(h)
prior b ~ normal(0, 1)"""
CHAIN = Job(MARKOV, PANEL.assign(w=1 + PANEL.person % 2), "--weights w --restarts 1 --no-se")
UNIT, BIN = np.nonzero(WIDE)
SPIKES = pd.DataFrame({"unit": UNIT + 1, "time": BIN + 0.5})
BINNED = Job("time\n" + PAIRS, ROWS[: BIN.max() + 1])
TRAINS = np.array([BIN[unit == UNIT] + 0.5 for unit in range(3)], object)
# The third unit is silent in the second session.
SESSIONS = [SPIKES, SPIKES[SPIKES.unit < 3]]
BY_SESSION = pd.concat([BINNED.data.assign(s=0), ROWS[: BIN[UNIT < 2].max() + 1].assign(x3=0, s=1)])

TIME = [
    case("to weigh units, use (--weights)", Job(LAGS, PANEL.assign(n=2), "--counts n"), DIARY, options="§ n"),
    case(r"name it with (--\w+)", Job(NAMED_LAGS, PANEL.assign(count=1 + PANEL.person % 7 * 9)),
         Job(LAGS, PANEL.assign(w=1 + PANEL.person % 7 * 9), "--weights w"), options="§ count"),
    case("every row needs its time fill it in", Job(LAGS, with_cell(PANEL, "day", "")), DIARY, data=PANEL),
    case("every row needs its unit fill it in", Job(LAGS, with_cell(PANEL, "person", "")), DIARY, data=PANEL),
    case("a numbered name such as wave3", Job(LAGS, PANEL.assign(day=PANEL.day.map("{}th wave".format))), DIARY,
         data=PANEL.assign(day=PANEL.day.map("wave{}".format))),
    case("save the dates as 2024-03-31", Job(LAGS, PANEL.assign(day=DATES.dt.strftime("%d/%m/%Y"))), DIARY,
         data=PANEL.assign(day=DATES)),
    case("delete one of them", Job(LAGS, pd.concat([PANEL, PANEL[:1]])), DIARY, data=PANEL),
    case("name the units, as in: (time day by person)", Job(NAMED_LAGS.replace(" by person", ""), PANEL), DIARY,
         model=LAGS.replace("time day by person", "§")),
    case("add the column that tells them apart after `by`",
         Job(NAMED_LAGS, PANEL.assign(site=PANEL.person // 5, person=PANEL.person % 5)), DIARY,
         model=LAGS.replace("person", "person, site")),
    case("name a column that numbers the occasions", Job(LAGS, UNEVEN), DIARY, data=UNEVEN.assign(beep=PANEL.day),
         model=LAGS.replace("day", "beep").replace("binary", 'binary except "day"')),
    case(r"file's order with `(.*?)`; a \[\*\] group then needs `except \"day\"`",
         Job(LAGS.replace("person", '"the id"'), UNEVEN.rename(columns={"person": "the id"})), DIARY,
         model=LAGS.replace("time day by person", "§").replace("binary", 'binary except "day"')),
    case("Is the model's `time` right", Job(LAGS.replace("day by person", "by person, day"), PANEL), DIARY, model=LAGS),
    case(r"several series, `(time by) COLUMN`", Job(NAMED, IN_RUNS), Job(NAMED, IN_RUNS, "--cluster g"),
         model="§ g\n" + NAMED),
    case("name their column with (--cluster)", Job(NAMED, IN_RUNS), Job("time by g\n" + NAMED, IN_RUNS), options="§ g"),
    case("give the row its unit's weight", replace(CHAIN, data=with_cell(CHAIN.data, "w", "NA")), CHAIN,
         data=CHAIN.data),
    case("each needs one weight at all its occasions", replace(CHAIN, data=with_cell(CHAIN.data, "w", 5)), CHAIN,
         data=CHAIN.data),
    case("spike times of units, add (--bin) WIDTH", Job(data=mat(trains=TRAINS)), BINNED, options="§ 1"),
    case(r"If it is, add (--axes \S+);", Job(data=mat(spikes=SPIKES.to_numpy().T), options="--bin 1"), BINNED,
         options="--bin 1 §"),
    case(r"is empty .* name one with (--sheet)",
         Job(data=workbook(cover=pd.DataFrame(), main=SPIKES), options="--bin 1 --sheet 1"), BINNED,
         options="--bin 1 § main"),
    case("delete that row", Job(data=SPIKES.to_csv(index=False) + "Total,600\n", options="--bin 1"), BINNED,
         data=SPIKES),
    case("shift the times", Job(data=SPIKES - [0, 9], options="--bin 1"), BINNED, data=SPIKES),
    case("name them `unit` and `time`", Job(data=renamed(SPIKES.assign(size=1), "a", "b", "size"), options="--bin 1"),
         BINNED, data=SPIKES.assign(size=1)),
    case("give the width in the unit of the times", Job(data=SPIKES, options="--bin 1000"), BINNED, options="--bin 1"),
    case("save a file for each of its values, without that column",
         Job(data=pd.concat([each.assign(session=s) for s, each in enumerate(SESSIONS)]), options="--bin 1"),
         Job("time by s\n" + PAIRS, BY_SESSION), data=SESSIONS[0], files={"e.csv": SESSIONS[1]},
         line="fit m.bm d.csv e.csv"),
]  # fmt: skip

LETTERS = np.array(list("AC-"))[THIRD.to_numpy()[:60, ::-1]]
LETTERS[0] = "A"
SITES = 'visible s[*] : potts {"-", A, C}\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)\n'
FAMILY = Job(SITES, fasta(LETTERS))
FOCUSED, NO_GAPS = replace(FAMILY, options="--focus s0"), replace(FAMILY, options="--ignore-gaps")
LONGER = fasta(np.column_stack([LETTERS, np.where(COUNT[:60], "C", "-")]))
STOCKHOLM = ["# STOCKHOLM 1.0\n" + "".join(f"s{i} {''.join(row)}\n" for i, row in enumerate(LETTERS)) + "//\n"] * 2


def saved(**options):
    return {"f.json": lambda path: compile_model(SITES, "d.csv", **options).fit().save(path)}


ALIGNMENTS = [
    case(r"declare its sites as `(.*?)`", replace(FAMILY, model=SITES.replace('potts {"-", A, C}', "binary")),
         Job(SITES.replace('potts {"-", A, C}', "protein"), FAMILY.data), model="§\n" + SITES.partition("\n")[2]),
    case("--ignore-gaps needs `protein`, `rna` or `(potts)`", replace(NO_GAPS, model=SITES.replace("potts", "")),
         NO_GAPS, "distribution-unchecked", model=SITES.replace("potts", "§")),
    case("give --ignore-gaps with the data it is compiled with",
         replace(NO_GAPS, files=saved(), line="score f.json d.csv"),
         Job(SITES, FAMILY.data, files=saved(ignore_gaps=True), line="score f.json d.csv"), "distribution-unchecked",
         files=saved(ignore_gaps=True)),
    case("name the same --focus as in the fit", Job(SITES, LONGER, files=saved(focus="s0"), line="score f.json d.csv"),
         Job(SITES, FAMILY.data, files=saved(), line="score f.json d.csv"), options="--focus s0"),
    case("is --focus the right sequence", Job(SITES, LONGER, "--focus s1", saved(focus="s0"), "score f.json d.csv"),
         Job(SITES, FAMILY.data, files=saved(), line="score f.json d.csv"), options="--focus s0"),
    case("join the sequences in one file",
         Job(SITES, fasta(LETTERS[:30]), files={"e.fa": fasta(LETTERS[30:])}, options="e.fa"), FAMILY,
         data=fasta(LETTERS[:30]) + fasta(LETTERS[30:]), options=""),
    case("save each in its own file", Job(SITES, "".join(STOCKHOLM)), FAMILY, data=STOCKHOLM[0]),
    case("must be aligned, with `-` for gaps", Job(SITES, FAMILY.data.replace("-\n", "\n")), FAMILY, data=FAMILY.data),
    case(r"\(`(.*?)`.*give --focus one in full", Job(SITES, fasta(LETTERS, "sp|P1|{}/1-3"), "--focus P1"), FOCUSED,
         options="--focus §"),
    case(r"to focus on; did you mean `(.*?)`", replace(FAMILY, options="--focus ss0"), FOCUSED, options="--focus §"),
    case("--reweight takes a share .* such as (0.8)", replace(FAMILY, options="--reweight 80"),
         replace(FAMILY, options="--reweight 0.8"), "not-counts", options="--reweight §"),
]  # fmt: skip

SCORES = chain(3, 900, 0.5, (1, 2, 3))
RATED = "visible x[*] : {}\nterm t[i, k] = x[i] == k for i in x, k in {}\nterm J = pairs(x)\n"
FAR = SCORES.assign(x1=SCORES.x1.mask(SCORES.index % 5 == 0, 9))
ALL_FAR = SCORES.mask(np.random.default_rng(3).random(SCORES.shape) < 0.2, 9)
SHARED = ROWS.assign(id=NOISE % 40)
BOXES = chain(3, 600).add_prefix("pet___").assign(mood=np.random.default_rng(2).integers(2, size=600))
BOXES = pd.concat([BOXES, pd.DataFrame(0, range(90), BOXES.columns).assign(mood=None)]).sample(frac=1, random_state=0)
FREE_TEXT = ROWS.assign(t=[f"no. {n}" for n in NOISE])
UNEQUAL_RUNS = IN_RUNS.assign(g=np.arange(1600) ** 2 // 60000)
FACTORS = pd.DataFrame(np.random.default_rng(0).poisson(size=(400, 20))).add_prefix("rw")
RESAMPLED = ROWS.assign(pweight=9.5 * WEIGHED.w).join(FACTORS.mul(9.5 * WEIGHED.w, axis=0))
MANY_UNITS = pd.DataFrame({"unit": 1 + NOISE % 25, "time": np.random.default_rng(0).random(400)})
CROSS_TABLE = TABLE.pivot(index=["x1", "x2"], columns="x3", values="count").add_prefix("x3=").reset_index()

STARTERS = [
    case(r"run init again with (--weights \w+)\.", Job(data=ROWS.assign(weight=60 + NOISE / 50), init=""),
         Job(data=ROWS.assign(w=60 + NOISE / 50), options="--weights w"), init="§"),
    case(r"run init again with (--counts \w+)\.", Job(data=ROWS.assign(n=1 + NOISE % 30), init=""),
         Job(data=ROWS.assign(n=1 + NOISE % 30), options="--counts n"), init="§"),
    case("If it is a measurement, leave out (--weights)", Job(data=ROWS.assign(weight=5 + NOISE / 5), init=""),
         remains="unread-weights", edits={" --weights weight": ""}),
    case("run init again with (--cluster) COLUMN", Job(data=ROWS.assign(pweight=WEIGHED.w, town=APART.c), init=""),
         CLUSTERED, init="§ town"),
    case(r"If they are not independent, .*, run init again with (--cluster \w+)",
         Job(data=ROWS.assign(id=NOISE % 9), init=""), Job(data=ROWS.assign(id=NOISE % 9), options="--cluster id"),
         init="§"),
    case(r"fill in its missing cells and run init again with (--cluster \w+)",
         Job(data=with_cell(SHARED, "id", ""), init=""), Job(data=SHARED, options="--cluster id"), data=SHARED,
         init="§"),
    case(r"independent, leave out --cluster\.", Job(data=SHARED, init=""), edits={" --cluster id": ""}),
    case("leave out --cluster and `time`", Job(data=PANEL, init=""),
         edits={" --cluster person": "", "(?m)^time .*": ""}),
    case("the occasion before, remove the # below", Job(data=PANEL, init=""),
         Job(LAGS.replace("sum(x[i] * lag(x[i]) for i in x)", "cross(x, lag(x))"), PANEL),
         edits={"# term A": "term A"}),
    case("For several, write `(time by) COLUMN`", Job(data=UNEQUAL_RUNS, init=""),
         Job(NAMED, UNEQUAL_RUNS, "--cluster g"), edits={"(?m)^time$": "§ g"}),
    case("delete that line and name their column with (--cluster)", Job(data=UNEQUAL_RUNS, init=""),
         Job(NAMED, UNEQUAL_RUNS, "--cluster g"), edits={"(?m)^time$": "", "model.bm d.csv": "model.bm d.csv § g"}),
    case("set (--replicate-method)", Job(data=RESAMPLED, init=""),
         Job(NAMED, RESAMPLED.rename(columns={"pweight": "w"}), REPLICATES.replace("jk1", "sdr")),
         edits={r"--replicate-method boot\w+": "§ sdr"}),
    case("move it from `missing` to the domain, and add it to any loop", Job(data=ALL_FAR, init=""),
         Job(LEVELS, ALL_FAR), edits={r"1..3\s+missing 9": "{1, 2, 3, 9}", r"k in 2\.\.3": "k in levels(x) if k != 1"}),
    case(r"no answer, run init again with (--na \S+);", Job(data=SCORES.assign(x1=FAR.x1.replace(9, 45)), init=""),
         Job(RATED.format("1..3 missing 9", "2..3"), FAR), init="§"),
    case(r"If it is none, add (--na .*?) to init",
         Job(data=renamed(with_cell(CODES, "x1", "NA"), "home region", "x2", "x3"), init=""), GAP, init="§"),
    case(r"write \{1, 2, …\} for unordered levels", Job(data=SCORES, init=""), Job(LEVELS, SCORES),
         edits={r": 1\.\.3": ": {1, 2, 3}"}),
    case("for a score, write a range", Job(data=SCORES.rename(columns={"x1": "group"})[["group"]], init=""),
         Job("visible x1 : 1..3\nterm b = x1", SCORES), edits={r"\{1, 2, 3\}": "1..3"}),
    case("population sizes, for (--fpc) with the survey's --strata", Job(data=MERGED.data.assign(fpc=50), init=DESIGN),
         Job(NAMED, MERGED.data.assign(n=50), DESIGN + " --fpc n"), init=DESIGN + " § fpc"),
    case("If a weight is infinite, remove the # below", Job(init=""), Job(PAIRS + "prior J ~ normal(0, 4)"),
         edits={"# prior": "prior"}),
    case(r"add a term with cross\(…, covariate\): (given .*?\")\s", Job(data=DOSES.data, init=""),
         Job(NAMED + "given dose : real\nterm g = cross(x, dose)", DOSES.data),
         edits={r"\Z": "§\nterm g = cross(x, covariate)"}),
    case("declare it and add it to the terms", Job(data=ROWS.assign(copy=ROWS.x3), init=""),
         Job(PAIRS + "prior J ~ normal(0, 4)", ROWS.assign(copy=ROWS.x3)),
         edits={"(?m)^visible": "visible copy : binary\nvisible", r"\(x\)": "(x, copy)", "# prior": "prior"}),
    case("delete `missing if`", Job(data=BOXES, init=""), Job(data=BOXES), edits={"(?m)^ +missing if .*": ""}),
    case("give the data a header, or remove the column", Job(data=bare(FREE_TEXT), init=""), data=FREE_TEXT),
    case("its spike, add (--bin) WIDTH", Job(data=MANY_UNITS, init=""), BINNED, data=SPIKES, init="§ 1"),
    case("one row per cell of a table with its count", Job(data=CROSS_TABLE, init=""), data=TABLE),
]  # fmt: skip


TWINS = {}


@pytest.mark.filterwarnings("ignore:.distribution-unchecked")
@pytest.mark.parametrize(
    ("advice", "job", "changes", "twin", "remains"),
    [*COLUMNS, *VALUES, *FILES, *SURVEYS, *TIME, *ALIGNMENTS, *STARTERS],
)
def test_advice_on_the_command_line(advice, job, changes, twin, remains, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    told = run(command, job)[1]
    met = re.search(advice, told)
    assert met, told
    after, _ = run(command, replace(job, **changes), *met.groups())
    assert after.status == 0, after.err
    assert set(re.findall(r"warning \[(.*?)\]", after.err)) <= {remains}, after.err
    if twin not in TWINS:
        TWINS[twin] = figures(run(command, twin)[0])
    assert figures(after) == pytest.approx(TWINS[twin], abs=1e-5)


@pytest.mark.parametrize(("package", "data"), [("fastexcel", workbook(main=ROWS)), ("pyreadstat", spss(ROWS))])
def test_without_an_extra_the_table_is_read_as_csv(package, data, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as without:
        write("table", data)
        without.setitem(sys.modules, package, None)
        assert f"pip install {package} or save the table as CSV" in run(command, Job(line="fit m.bm table"))[1]
        as_csv = run(command, CLEAN)[0]
    assert figures(run(command, Job(line="fit m.bm table"))[0]) == pytest.approx(figures(as_csv))


WITH_COUNTS = {"counts": TABLE["count"].to_numpy()}
CELLS = TABLE.drop(columns="count")
# The advice; the data and options that meet it; and those that follow it.
IN_PYTHON = [
    ("wrap the text of a table in io.StringIO", CSV, {}, io.StringIO(CSV), {}),
    ("give a path, a list of paths, a frame", iter(WIDE.T), {}, WIDE.T, {}),
    ("a row is a list of values", [0, 1, 1], {}, WIDE.T.tolist(), {}),
    ("one row per observation and one column per variable", WIDE[0], {}, WIDE.T, {}),
    ("must be a list or a one-dimensional array", {"x1": WIDE.T}, {}, dict(zip("abc", WIDE, strict=True)), {}),
    ("a column's name, or one number for each row", CELLS, {"counts": TABLE}, CELLS, WITH_COUNTS),
    ("a column's name, or one value for each row", ROWS, {"cluster": 3}, ROWS, {"cluster": COUNT}),
    ("with several files, `counts` must name a column", [io.StringIO(CSV)] * 2, WITH_COUNTS,
     [io.StringIO(half.to_csv(index=False)) for half in (TABLE[:4], TABLE[4:])], {"counts": "count"}),
    ("is the table transposed", scipy.sparse.csr_array((3, 100_001)), {}, scipy.sparse.csr_array(WIDE).T, {}),
    ("say what its three axes are", WIDE[None], {}, WIDE[None], {"axes": "trials,columns,rows"}),
    ("one array of times for each unit", [["a"]], {"bin": 1}, [*TRAINS], {"bin": 1}),
    ("did you mean `x1`", ROWS, {"na": {"xx1": 9}}, ROWS, {"na": {"x1": 9}}),
]  # fmt: skip


@pytest.mark.parametrize(("advice", "data", "options", "mended", "following"), IN_PYTHON, ids=[c[0] for c in IN_PYTHON])
def test_advice_in_python(advice, data, options, mended, following):
    with pytest.raises(DataError, match=advice):
        compile_model(PAIRS, data, **options)
    fit, twin = (compile_model(PAIRS, rows, **given).fit() for rows, given in ((mended, following), (ROWS, {})))
    assert list(fit.params.values()) == pytest.approx(list(twin.params.values()), abs=0.03)

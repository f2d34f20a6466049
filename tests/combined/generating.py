"""Small seeded models that combine features of the language, with data. Nothing here imports lpsdsl.

Each model is written twice: as .bm text, and as plain Python for the brute-force reference.
"""

import csv
import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from reference import Case
from scipy.linalg import hadamard

FEATURES = (
    *("spins", "labels", "open array", "scores", "levels", "potts"),
    *("classes", "hidden units", "given levels", "given real"),
    *("third order", "total", "rule", "islands", "normal prior", "laplace prior", "fixed", "tied"),
    *("missing", "counts", "weights", "clusters", "strata", "where", "empty cell", "unused level"),
    *("time", "lag", "hidden lag", "codebook", "population", "replicates", "long", "boxes"),
)
ROWS, CLUSTERS = 480, 40
MOST_STATES = 2_000


def features_of(seed):
    """From one or two features to most of them."""
    rng = np.random.default_rng([seed, 0])
    share = rng.uniform(0.05, 0.55)
    return frozenset(feature for feature in FEATURES if rng.random() < share)


def consistent(features):
    """Lags need time, and a hidden lag one class variable. An occasion has no count.

    Replicate weights stand for the clusters, and take the place of the rest of a design.
    """
    if "replicates" in features:
        features = features - {"strata", "population"} | {"clusters", "weights"}
    if "hidden lag" in features:
        features = features - {"hidden units"} | {"classes"}
    return features - {"counts"} | {"time"} if features & {"time", "lag", "hidden lag"} else features


def covering_sets():
    """Sets of features, chosen greedily, that hold every feature alone with every other at least once."""
    rng, chosen = np.random.default_rng(0), [frozenset()]
    lacking = set(itertools.combinations(sorted(FEATURES), 2))
    while lacking:
        tried = [frozenset(rng.choice(FEATURES, 8, replace=False).tolist()) for _ in range(200)]
        chosen.append(max(tried, key=lambda features: len(lacking & set(itertools.combinations(sorted(features), 2)))))
        lacking -= set(itertools.combinations(sorted(chosen[-1]), 2))
    return chosen


@dataclass
class Variable:
    """`words` spell the `values` in the data, and `columns` are what the variable stands for in a product."""

    label: str
    values: tuple
    words: tuple
    columns: list

    def word(self, value):
        return "" if value is None else str(self.words[self.values.index(value)])


def numeric(label, values, words=None):
    return Variable(label, values, words or values, [lambda row: row[label]])


def categorical(label, levels, reference=True):
    return Variable(label, levels, levels, [lambda row, a=a: row[label] == a for a in levels[reference:]])


def times(*variables):
    choices = itertools.product(*(variable.columns for variable in variables))
    return [lambda row, chosen=chosen: math.prod(column(row) for column in chosen) for chosen in choices]


class Model:
    """The text and the reference. `precision` and `rate` are the normal and Laplace priors of each free weight."""

    def __init__(self, features, rng):
        self.features, self.lines, self.statistics, self.offsets, self.rules = features, [], [], [], []
        self.visible, self.hidden, self.given, self.precision, self.rate = [], [], [], [], []
        self._declare(rng)
        self._declare_lags()
        self._write_terms(rng)
        self._write_rules()
        self.source = "\n".join(self.lines) + "\n"
        self.precision, self.rate = np.array(self.precision), np.array(self.rate)
        labels = [variable.label for variable in (*self.visible, *self.hidden, *self.given)]
        unseen = tuple(variable.values[0] for variable in self.hidden)

        def on_row(functions, x, h, g):
            row = dict(zip(labels, x + h + g, strict=True))
            return [function(row) for function in functions]

        self.case = Case(
            self.source,
            {variable.label: variable.values for variable in self.visible},
            lambda x, h, g: on_row(self.statistics, x, h, g),
            {variable.label: variable.values for variable in self.hidden},
            {variable.label: variable.values for variable in self.given},
            offset=lambda x, h, g: sum(on_row(self.offsets, x, h, g)),
            possible=lambda x, g: all(on_row(self.rules, x, unseen, g)),
        )

    def _add(self, role, text, *variables):
        self.lines.append(f"{role} {text}")
        getattr(self, role).extend(variables)

    def _declare(self, rng):
        has = self.features.__contains__
        sizes = {"scores": 3, "levels": 3, "potts": 3, "classes": 2, "hidden units": 4, "given levels": 2}
        sizes |= {"lag": 2, "hidden lag": 3, "boxes": 2}
        others = math.prod(size for feature, size in {**sizes, "given real": 5}.items() if has(feature))
        count = int(
            np.clip(
                math.log2(MOST_STATES / others) - 2, 3 + has("islands"), 5 if has("classes") or has("islands") else 4
            )
        )
        kind, values = ("spin", (-1, 1)) if has("spins") else ("binary", (0, 1))
        words, braces = (("low", "high"), " {low, high}") if has("labels") else (None, "")
        self.x = [numeric(f"x{i}", values, words) for i in range(1, count + 1)]
        text = f'x[*] : {kind}{braces} from "x*"' if has("open array") else f"x[{count}] : {kind}{braces}"
        self._add("visible", text + ' missing 9, "Refused"' * has("codebook"), *self.x)
        if has("boxes"):
            self._add("visible", 'm : binary from "ticked: tea" missing if asked == "no"', numeric("m", (0, 1)))
        if has("scores"):
            words, braces = (("few", "some", "many"), " {few, some, many}") if has("labels") else (None, "")
            self._add("visible", f"s : 1..3{braces}", numeric("s", (1, 2, 3), words))
        if has("levels"):
            bare = has("open array") and not has("unused level")
            self._add("visible", f"c : {'categorical' if bare else '{p, q, r}'}", categorical("c", ("p", "q", "r")))
        if has("potts"):
            levels = ("A", "C", "G")[: rng.integers(2, 4)]
            self._add("visible", f"t : potts {{{', '.join(levels)}}}", categorical("t", levels, reference=False))
        if has("classes"):
            self._add("hidden", "k : categorical(2)", categorical("k", (1, 2)))
        if has("hidden units"):
            self._add("hidden", f"h[2] : {kind}", numeric("h1", values), numeric("h2", values))
        if has("given levels"):
            self._add("given", "g : {u, v}", categorical("g", ("u", "v")))
        if has("given real"):
            self._add("given", "age : real", numeric("age", (-1.5, -0.25, 0.5, 1.0, 2.0)))

    def _declare_lags(self):
        self.lines += ["time day by person"] * ("time" in self.features)
        if "lag" in self.features:
            self.given.append(numeric("lag(x2)", self.x[1].values, self.x[1].words))
        if "hidden lag" in self.features:
            self.given.append(categorical("lag(k)", (1, 2, "start")))

    def _term(self, name, text, statistics, width=None, scale=None):
        self.lines.append(f"term {name} = {text}")
        if width or scale:
            self.lines.append(f"prior {name} ~ " + (f"normal(0, {width})" if width else f"laplace(0, {scale})"))
        self.statistics += statistics
        self.precision += [width**-2 if width else 0.0] * len(statistics)
        self.rate += [1 / scale if scale and not width else 0.0] * len(statistics)

    def _write_terms(self, rng):
        has, x = self.features.__contains__, self.x
        named = {variable.label: variable for variable in (*self.visible, *self.hidden, *self.given)}
        width, scale = 1.5 * has("normal prior"), 0.2 * has("laplace prior")
        # Under `islands` the thresholds sum to a constant, so one of them is held.
        held = has("fixed") or has("islands")
        self._term("b", "each(x)", [column for variable in x[held:] for column in variable.columns], width)
        if held:
            self.lines.append("fix b[x1] = 0.25")
            self.offsets.append(lambda row: 0.25 * row["x1"])
        chain = list(itertools.pairwise(x))
        if has("tied"):
            tied = [lambda row: sum(row[a.label] * row[b.label] for a, b in chain)]
            self._term("J", "sum(grid(x))", tied, width * (not scale), scale)
        else:
            sparse = self.hidden or has("islands")
            text, pairs = ("x[1] * x[2]", chain[:1]) if sparse else ("pairs(x)", itertools.combinations(x, 2))
            self._term("J", text, [f for pair in pairs for f in times(*pair)], width * (not scale), scale)
        for label in "msct":
            if variable := named.get(label):
                prior = 1.0 if label == "t" else width
                statistics = variable.columns + times(x[1], variable)
                self._term(f"u{label}", f"{label}, x[2] * {label}", statistics, prior)
        if has("scores"):
            self._term("top", "s == 3", [lambda row: row["s"] == 3], width)
        # With exactly two of them on, no three bits are.
        if has("third order") and (not has("islands") or has("spins")):
            self._term("T", "x[1] * x[2] * x[3]", times(*x[:3]), width)
        if has("classes"):
            self._term("share", "k", named["k"].columns, width)
            self._term("P", "cross(x, k)", [f for variable in x for f in times(variable, named["k"])], width)
        if has("hidden units"):
            pairs = [(x[0], "h1"), (x[1], "h1"), (x[2], "h1"), (x[2], "h2"), (x[0], "h2")]
            text = "x[1] * h[1], x[2] * h[1], x[3] * h[1], x[3] * h[2], x[1] * h[2]"
            self._term("W", text, [f for variable, unit in pairs for f in times(variable, named[unit])], width)
        for variable in self.given:
            targets = [(f"x[{i}]", x[i - 1]) for i in rng.permutation(3)[: rng.integers(1, 3)] + 1]
            targets += [("k", named["k"])] if has("classes") and rng.random() < 0.5 else []
            targets = [("k", named["k"])] if variable.label == "lag(k)" else targets
            text = ", ".join(f"{target} * {variable.label.replace('x2', 'x[2]')}" for target, _ in targets)
            self._term(f"e{len(self.lines)}", text, [f for _, v in targets for f in times(v, variable)], width)
        if has("total"):
            extra = " + s" * has("scores")
            total = [lambda row: self._active(row) + row.get("s", 0) == 2 + 2 * has("scores")]
            if not has("islands") or has("scores"):
                self._term("V", f"sum(x[i] == 1 for i in x){extra} == {2 + 2 * has('scores')}", total, width)
        if has("fixed"):
            self.lines += ["term F = (x[1] == 1) * (x[2] != 1) * (x[3] == 1)", "fix F = -0.5"]
            self.offsets.append(lambda row: -0.5 * (row["x1"] == row["x3"] == 1 != row["x2"]))

    def _active(self, row):
        return sum(row[variable.label] == 1 for variable in self.x)

    def _write_rules(self):
        if "islands" in self.features:
            self.lines.append("require sum(x[i] == 1 for i in x) == 2")
            self.rules.append(lambda row: self._active(row) == 2)
        if "rule" in self.features:
            other = next((v for v in (*self.given, *self.visible[::-1]) if v.label in ("g", "s", "c")), None)
            if other:
                self.lines.append(f"require not (x[1] == 1 and x[3] == 1 and {other.label} == {other.values[1]})")
                self.rules.append(lambda row: not (row["x1"] == row["x3"] == 1 and row[other.label] == other.values[1]))
            else:
                self.lines.append("require sum(x[i] == 1 for i in x) >= 1")
                self.rules.append(lambda row: self._active(row) >= 1)


@dataclass(frozen=True)
class Row:
    """`x` and `g` hold None for a missing cell. A row that is not `inside` is left out by --where."""

    x: tuple
    g: tuple
    weight: float
    stratum: int
    cluster: int
    inside: bool
    side: str
    person: int = 0
    day: int = 0


class Study:
    """A model, and rows drawn from it. `rows` has each with its count, in the file's order."""

    def __init__(self, features, seed):
        rng = np.random.default_rng([seed, 1])
        features = consistent(features)
        self.features, self.seed, self.model = features, seed, Model(features, rng)
        self.case, has = self.model.case, features.__contains__
        chances = np.exp(self.case.log_q(self._truth(rng)))
        chances[:, [self._is_empty(x) for x in self.case.cells]] = 0
        self._last, rows = {}, []
        for number in range(ROWS):
            rows.append(self._draw(number, chances, rng, rows[-CLUSTERS] if number >= CLUSTERS else None))
        self.rows = list(Counter(rows).items()) if has("counts") else [(row, 1) for row in rows]
        self.surveyed = bool(features & {"weights", "clusters", "strata", "time", "population"})
        # How many clusters, or else rows, each stratum was drawn from.
        self.population = (60 if features & {"clusters", "time"} else 1_000) if has("population") else math.inf
        flags = {"counts": "--counts n", "weights": "--weights w", "strata": "--strata region"}
        flags |= {"population": "--fpc N", "where": "--where " + rng.choice(["part=1", "part>0.5", "part!=0"])}
        self._replication = rng.choice(["jk1", "bootstrap", "brr", "fay=0.3"])
        replicated = f"--replicate-weights rw* --replicate-method {self._replication}"
        flags |= {"clusters": replicated if has("replicates") else "--cluster psu", "boxes": "--split ticked"}
        self.options = " ".join(flag for feature, flag in flags.items() if has(feature)).split()

    def _truth(self, rng):
        theta = rng.normal(0, 0.35, self.case.size)
        # Hidden variables must act strongly, or a few hundred rows tell nothing of them.
        phi = self.case.phi
        acts = np.ptp(phi, axis=2).any(axis=(0, 1)) & np.ptp(phi, axis=1).any(axis=(0, 1))
        theta[acts] = rng.choice([-1, 1], acts.sum()) * (1.0 if "spins" in self.features else 2.0)
        return theta

    def _is_empty(self, x):
        if "empty cell" in self.features and x[0] == x[1] == 1:
            return True
        unused = [v.values[-1] == value for v, value in zip(self.model.visible, x, strict=True) if v.label in "sc"]
        return "unused level" in self.features and any(unused)

    def _draw(self, number, chances, rng, before):
        """`before` is the same person's row of the day before. A hidden chain's covariates and weights stay put."""
        has, (day, person) = self.features.__contains__, divmod(number, CLUSTERS)
        steady = before if has("hidden lag") else None
        declared = [variable for variable in self.model.given if "lag" not in variable.label]
        g = steady.g[: len(declared)] if steady else tuple(v.values[rng.integers(len(v.values))] for v in declared)
        x, h = self._last.get(person, (self.case.cells[0], ("start",)))
        by_state = chances[self.case.strata.index(g + x[1:2] * has("lag") + h[:1] * has("hidden lag"))]
        cell, hidden = divmod(rng.choice(by_state.size, p=by_state.ravel() / by_state.sum()), by_state.shape[1])
        x, _ = self._last[person] = self.case.cells[cell], self.case.hiddens[hidden]
        if has("missing") or has("codebook"):
            x = tuple(None if rng.random() < 0.08 else value for value in x)
            g = tuple(None if rng.random() < 0.02 and not has("hidden lag") else value for value in g)
        lagged = (before.x[1] if before and before.inside else None,) * has("lag")
        return Row(
            x,
            g + lagged + (None,) * has("hidden lag"),
            steady.weight if steady else float(rng.choice([0.5, 1.0, 2.5])) if has("weights") else 1.0,
            person % 4 * has("strata"),
            person % 20 if has("clusters") and has("time") else person * (has("clusters") or has("time")),
            not has("where") or rng.random() < 0.8,
            "ab"[rng.integers(2)],
            *(person, day) * has("time"),
        )

    def _replicate_factors(self):
        """(replicates, clusters). Half-samples take the clusters in pairs, by the signs of a Hadamard matrix."""
        k = len({row.cluster for row, _ in self.rows})
        if self._replication == "jk1":
            return (1 - np.eye(k)) * k / (k - 1)
        if self._replication == "bootstrap":
            return np.random.default_rng(self.seed).multinomial(k - 1, np.ones(k) / k, 32) * k / (k - 1)
        return 1 + np.kron(hadamard(32)[:, 1 : k // 2 + 1], [1, -1]) * (1 if self._replication == "brr" else 0.7)

    def write(self, folder):
        (folder / "model.bm").write_text(self.model.source, encoding="utf-8")
        variables = [variable for variable in (*self.model.visible, *self.model.given) if "lag" not in variable.label]
        has = self.features.__contains__
        further = {
            "n": lambda row, count: count,
            "w": lambda row, count: row.weight,
            "psu": lambda row, count: row.cluster,
            "region": lambda row, count: row.stratum,
            "part": lambda row, count: int(row.inside),
            "person": lambda row, count: row.person,
            "day": lambda row, count: row.day,
            "N": lambda row, count: self.population,
        }
        used = map(has, ("counts", "weights", "clusters", "strata", "where", "time", "time", "population"))
        further = dict(itertools.compress(further.items(), used)) | {"side": lambda row, count: row.side}
        if has("replicates"):
            factors = enumerate(self._replicate_factors())
            further |= {f"rw{r}": lambda row, _, by=by: row.weight * by[row.cluster] for r, by in factors}
        box = len(self.model.x)
        if has("boxes"):
            further["asked"] = lambda row, _: "no" if row.x[box] is None else "yes"
        with open(folder / "data.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow([*({"m": "ticked"}.get(v.label, v.label) for v in variables), *further])
            for row, count in self.rows:
                cells = [variable.word(value) for variable, value in zip(variables, row.x + row.g, strict=False)]
                if has("codebook"):
                    cells[:2] = cells[0] or "9", cells[1] or "Refused"
                if has("boxes"):
                    cells[box] = {"": "", "0": "milk", "1": "milk;tea" if row.side == "a" else "tea"}[cells[box]]
                writer.writerow([*cells, *(cell(row, count) for cell in further.values())])

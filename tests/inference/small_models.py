"""One small model of each kind, with its statistics written out by hand, and its distribution by brute force."""

from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np

from lpsdsl import compile_model

SPIN, BIT = (-1, 1), (0, 1)


@dataclass
class Kind:
    source: str
    visible: dict
    statistics: object
    hidden: dict = field(default_factory=dict)
    given: dict = field(default_factory=dict)

    def distribution(self, seed=0, scale=0.6):
        model = compile_model(self.source)
        return model.with_params(np.random.default_rng(seed).normal(0, scale, len(model.param_names)))

    def states(self, **held):
        """Every state of the visible and hidden variables that agrees with `held`."""
        domains = {label: (held[label],) if label in held else values for label, values in self.domains.items()}
        return [self.given | held | dict(zip(domains, row, strict=True)) for row in product(*domains.values())]

    @property
    def domains(self):
        return self.visible | self.hidden

    def features(self, states):
        return np.array([self.statistics(**state) for state in states], float)

    def weights(self, distribution, **held):
        return np.exp(self.features(self.states(**held)) @ list(distribution.params.values()))

    def chance(self, distribution, event, **held):
        return self.weights(distribution, **held, **event).sum() / self.weights(distribution, **held).sum()

    def mean(self, distribution, **held):
        weights = self.weights(distribution, **held)
        return weights @ self.features(self.states(**held)) / weights.sum()


def pairwise(a, b, c, d):
    return [a, b, c, d, *(x * y for x, y in combinations((a, b, c, d), 2))]


KINDS = {
    "spins": Kind(
        "visible a, b, c, d : spin\nterm h = each(a, b, c, d)\nterm J = pairs(a, b, c, d)",
        dict.fromkeys("abcd", SPIN),
        pairwise,
    ),
    "third order and an unused variable": Kind(
        "visible a, b, c, d : binary\nterm t = a, a * b, a * b * c",
        dict.fromkeys("abcd", BIT),
        lambda a, b, c, d: [a, a * b, a * b * c],
    ),
    "categorical and integer": Kind(
        "visible a : {red, green, blue}\nvisible b : -1..2\nvisible c : binary {no, yes}\n"
        "term t = a, b, b^2, a * b, (a == blue) * c",
        {"a": ("red", "green", "blue"), "b": (-1, 0, 1, 2), "c": ("no", "yes")},
        lambda a, b, c: [
            *(a == "green", a == "blue", b, b * b),
            *((a == "green") * b, (a == "blue") * b, a == "blue" and c == "yes"),
        ],
    ),
    "tied and fixed": Kind(
        "visible a, b, c : categorical(3)\nterm K = (a == b) + (b == c)\nterm f = a == 2\nterm g = c == 1\nfix f = 0.7",
        dict.fromkeys("abc", (1, 2, 3)),
        lambda a, b, c: [(a == b) + (b == c), a == 2, c == 1],
    ),
    "coupled hidden units": Kind(
        "visible a, b, c : spin\nhidden g, h : spin\nterm t = a, h, a * g, b * g, b * h, c * h, g * h",
        dict.fromkeys("abc", SPIN),
        lambda a, b, c, g, h: [a, h, a * g, b * g, b * h, c * h, g * h],
        hidden=dict.fromkeys("gh", SPIN),
    ),
    "latent classes": Kind(
        "visible a, b, c : binary\nhidden k : categorical(3)\nterm t = a, k, a * k, b * k, c * (k == 3)",
        dict.fromkeys("abc", BIT),
        lambda a, b, c, k: [a, k == 2, k == 3, a * (k == 2), a * (k == 3), b * (k == 2), b * (k == 3), c * (k == 3)],
        hidden={"k": (1, 2, 3)},
    ),
    "given": Kind(
        "given age : real\nvisible a, b, c : binary\ngiven sex : {f, m}\n"
        "term t = a, a * b, b * c, age * a, age^2 * c, b * sex",
        dict.fromkeys("abc", BIT),
        lambda age, sex, a, b, c: [a, a * b, b * c, age * a, age**2 * c, b * (sex == "m")],
        given={"age": 1.5, "sex": "m"},
    ),
}


def columns_of(rows):
    return {label: [row[label] for row in rows] for label in rows[0]}


def random_rows(kind, count, seed, gaps=0.0):
    """Rows that need not follow the model, with a share of empty visible cells, and given values that vary."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        row = {label: values[rng.integers(len(values))] for label, values in kind.visible.items()}
        row = {label: None if rng.random() < gaps else value for label, value in row.items()}
        rows.append(row | ({"age": int(rng.integers(-2, 3)) / 2, "sex": "fm"[rng.integers(2)]} if kind.given else {}))
    return rows


def seen(row):
    return {label: value for label, value in row.items() if value is not None}


def given_of(kind, row):
    return {label: row[label] for label in kind.given}

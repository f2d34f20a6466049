"""Models written twice, as .bm text and as plain Python, and every risk by brute force.

Nothing here imports lpsdsl.
"""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

SPIN, BIT = (-1, 1), (0, 1)


def pairs(values, order=2):
    return [math.prod(chosen) for chosen in itertools.combinations(values, order)]


def numbered(name, count, values):
    return {f"{name}{i}": values for i in range(1, count + 1)}


@dataclass
class Case:
    """`features(x, h, g)` lists ϕ for tuples of visible, hidden and given values. `offset` holds the fixed weights.

    `possible(x, g)` is what the model's `require` statements say.
    """

    source: str
    visible: dict
    features: object
    hidden: dict = field(default_factory=dict)
    given: dict = field(default_factory=dict)
    offset: object = lambda x, h, g: 0.0
    real: bool = False
    possible: object = lambda x, g: True

    def __post_init__(self):
        self.cells, self.hiddens, self.strata = (
            list(itertools.product(*group.values())) for group in (self.visible, self.hidden, self.given)
        )
        grid = [[[(x, h, g) for h in self.hiddens] for x in self.cells] for g in self.strata]
        self.phi = np.array([[[self.features(*point) for point in cell] for cell in row] for row in grid], float)
        self.base = np.array([[[self.offset(*point) for point in cell] for cell in row] for row in grid], float)
        self.allowed = np.array([[self.possible(x, g) for x in self.cells] for g in self.strata], bool)
        self.base[~self.allowed] = -np.inf
        self.size = self.phi.shape[-1]
        place = {x: i for i, x in enumerate(self.cells)}
        # For each cell and variable, the cells that agree with it on the other variables.
        self.lines = [
            [
                [place[(*x[:i], value, *x[i + 1 :])] for value in values]
                for i, values in enumerate(self.visible.values())
            ]
            for x in self.cells
        ]

    def log_q(self, theta):
        """(strata, cells, hidden states)."""
        return self.phi @ theta + self.base

    def psi(self, theta):
        """(strata, cells)."""
        return logsumexp(self.log_q(theta), axis=2)

    def log_p(self, theta):
        psi = self.psi(theta)
        return psi - logsumexp(psi, axis=1, keepdims=True)

    def theta(self, seed, spread=0.4):
        return np.random.default_rng(seed).normal(0, spread, self.size) / np.sqrt(np.abs(self.phi).max(axis=(0, 1, 2)))

    def draw(self, theta, n, seed):
        """Counts, as (strata, cells)."""
        joint = np.exp(self.log_p(theta)).ravel()
        return np.random.default_rng(seed).multinomial(n, joint / joint.sum()).reshape(len(self.strata), -1)

    def table(self):
        """Every stratum and cell, as columns."""
        rows = [x + g for g in self.strata for x in self.cells]
        return {name: [row[i] for row in rows] for i, name in enumerate([*self.visible, *self.given])}

    def possible_table(self):
        return {name: list(itertools.compress(column, self.allowed.ravel())) for name, column in self.table().items()}

    def is_connected(self):
        """Whether changes of one variable lead from any possible cell of a stratum to any other."""
        for allowed in self.allowed:
            reached = np.flatnonzero(allowed)[:1].tolist()
            for x in reached:
                reached += {y for line in self.lines[x] for y in line if allowed[y]} - set(reached)
            if len(reached) < allowed.sum():
                return False
        return True

    def fisher(self, theta):
        scores = np.stack([slope(self.log_p, theta, j) for j in range(self.size)], axis=-1)
        return np.einsum("gx,gxi,gxj->ij", np.exp(self.log_p(theta)), scores, scores) / len(self.strata)


def slope(function, theta, j, step=1e-5):
    shift = np.eye(len(theta))[j] * step
    return (function(theta + shift) - function(theta - shift)) / (2 * step)


def derivative(function, theta):
    return np.array([slope(function, theta, j) for j in range(len(theta))])


def mle(case, theta, counts):
    return -(counts[counts > 0] @ case.log_p(theta)[counts > 0]) / counts.sum()


def lps(case, theta, counts, alpha=1.01, alpha_prime=0.01, gamma=None):
    gamma = (alpha - 1) / (1 - alpha_prime) if gamma is None else gamma
    beta = (alpha + gamma * alpha_prime) / (1 + gamma)
    risk = 0.0
    for psi, own in zip(case.psi(theta), counts, strict=True):
        if own.any():
            seen = own > 0
            first, second, third = (
                logsumexp(a * np.log(own[seen] / own.sum()) + (1 - a) * psi[seen]) for a in (alpha, alpha_prime, beta)
            )
            risk += own.sum() / counts.sum() * ((first + gamma * second) / (1 + gamma) - third)
    return risk


def halo(case, theta, counts):
    total = 0.0
    for psi, own in zip(case.psi(theta), counts, strict=True):
        seen = set(np.flatnonzero(own))
        near = sorted({y for x in seen for line in case.lines[x] for y in line if y != x and psi[y] > -np.inf})
        lone = sorted(seen - set(near))
        if own.sum() == len(lone):
            continue

        def excess(c, psi=psi, own=own, near=near, lone=lone):
            rates = np.exp(c + psi - psi[near + lone].max())
            return rates[near].sum() + (rates[lone] / -np.expm1(-rates[lone])).sum() - own.sum()

        logs = brentq(excess, -30, 30, xtol=1e-14) + psi - psi[near + lone].max()
        total += np.exp(logs[near]).sum() + np.log(np.expm1(np.exp(logs[lone]))).sum() - own[own > 0] @ logs[own > 0]
    return total / counts.sum()


def _local(case, theta, counts, loss):
    total = 0.0
    for psi, own in zip(case.psi(theta), counts, strict=True):
        for x in np.flatnonzero(own):
            for line in case.lines[x]:
                total += own[x] * loss(psi[line] - np.logaddexp.reduce(psi[line]), line.index(x))
    return total / counts.sum()


def pl(case, theta, counts):
    return _local(case, theta, counts, lambda logs, seen: -logs[seen])


def rm(case, theta, counts):
    return _local(case, theta, counts, lambda logs, seen: ((np.eye(len(logs))[seen] - np.exp(logs)) ** 2).sum() / 2)


def ps(case, theta, counts, gamma=0.1):
    psi = case.psi(theta)
    normalised = psi - logsumexp((1 + gamma) * psi, axis=1, keepdims=True) / (1 + gamma)
    return -logsumexp(gamma * normalised[counts > 0] + np.log(counts[counts > 0] / counts.sum())) / gamma


def mle_with_missing(case, theta, rows):
    """`rows` are (stratum, values with None for a missing cell)."""
    log_p, totals = case.log_p(theta), defaultdict(int)
    for row in rows:
        totals[row] += 1
    loss = 0.0
    for (stratum, values), count in totals.items():
        fitting = [i for i, x in enumerate(case.cells) if all(v in (None, w) for v, w in zip(values, x, strict=True))]
        loss -= count * logsumexp(log_p[stratum, fitting])
    return loss / len(rows)


RISKS = {"lps": lps, "halo": halo, "mle": mle, "pl": pl, "rm": rm, "ps": ps}


def indicators(value, levels):
    return [float(value == level) for level in levels[1:]]


def outer(first, second):
    return [a * b for a in first for b in second]


HAIR, EYE = ("black", "red", "fair"), ("brown", "blue", "green")

CASES = {
    "spins": Case(
        "visible x[6] : spin\nterm b = each(x)\nterm J = pairs(x)",
        numbered("x", 6, SPIN),
        lambda x, h, g: [*x, *pairs(x)],
    ),
    "third order": Case(
        "visible x[4] : binary\nterm b = each(x)\nterm J = pairs(x)\nterm T = order(3, x)",
        numbered("x", 4, BIT),
        lambda x, h, g: [*x, *pairs(x), *pairs(x, 3)],
    ),
    "categorical": Case(
        "visible hair : {black, red, fair}\nvisible eye : {brown, blue, green}\nvisible tall : binary\n"
        "term b = each(hair, eye, tall)\nterm A = hair * eye, eye * tall",
        {"hair": HAIR, "eye": EYE, "tall": BIT},
        lambda x, h, g: [
            *indicators(x[0], HAIR),
            *indicators(x[1], EYE),
            x[2],
            *outer(indicators(x[0], HAIR), indicators(x[1], EYE)),
            *outer(indicators(x[1], EYE), [x[2]]),
        ],
    ),
    "integers": Case(
        "visible x[3] : 1..4\nterm t[i, k] = x[i] == k for i in x, k in 2..4\nterm J = pairs(x)",
        numbered("x", 3, (1, 2, 3, 4)),
        lambda x, h, g: [*(v == k for v in x for k in (2, 3, 4)), *pairs(x)],
    ),
    "tied and fixed": Case(
        "visible s[4] : {a, b, c}\nvisible t : spin\nterm K = sum(s[u] == s[v] for u, v in torus(s))\n"
        "term f[i] = (s[i] == a) * (t == 1) for i in 1..3\nterm m = 2 * t\nfix f[2] = 0.7",
        {**numbered("s", 4, ("a", "b", "c")), "t": SPIN},
        lambda x, h, g: [
            sum(x[i] == x[(i + 1) % 4] for i in range(4)),
            *(x[i] == "a" and x[4] == 1 for i in (0, 2)),
            2 * x[4],
        ],
        offset=lambda x, h, g: 0.7 * (x[1] == "a" and x[4] == 1),
    ),
    "chain": Case(
        "visible x[8] : spin\nterm b = sum(x)\nterm J = grid(x)",
        numbered("x", 8, SPIN),
        lambda x, h, g: [sum(x), *(x[i] * x[i + 1] for i in range(7))],
    ),
    "restricted machine": Case(
        "visible x[5] : binary\nhidden h[2] : binary\nterm b = each(x)\nterm c = each(h)\nterm W = cross(x, h)",
        numbered("x", 5, BIT),
        lambda x, h, g: [*x, *h, *outer(x, h)],
        hidden=numbered("h", 2, BIT),
    ),
    "coupled hidden": Case(
        "visible x[4] : spin\nhidden h[2] : spin\nterm b = each(x)\nterm W = cross(x, h)\nterm L = h[1] * h[2]\n"
        "term T = x[1] * x[2] * h[1]\nterm J = x[3] * x[4]",
        numbered("x", 4, SPIN),
        lambda x, h, g: [*x, *outer(x, h), h[0] * h[1], x[0] * x[1] * h[0], x[2] * x[3]],
        hidden=numbered("h", 2, SPIN),
    ),
    "latent classes": Case(
        "visible x[3] : binary\nvisible eye : {brown, blue, green}\nhidden class : categorical(3)\n"
        "term b = each(x, eye, class)\nterm W = cross(x, class)\nterm E = (eye == blue) * (class == 2)",
        {**numbered("x", 3, BIT), "eye": EYE},
        lambda x, h, g: [
            *x[:3],
            *indicators(x[3], EYE),
            *indicators(h[0], (1, 2, 3)),
            *outer(x[:3], indicators(h[0], (1, 2, 3))),
            x[3] == "blue" and h[0] == 2,
        ],
        hidden={"class": (1, 2, 3)},
    ),
    "given": Case(
        "visible x[4] : binary\ngiven hair : {black, red, fair}\n"
        "term b = each(x)\nterm J = pairs(x)\nterm g = cross(x, hair)",
        numbered("x", 4, BIT),
        lambda x, h, g: [*x, *pairs(x), *outer(x, indicators(g[0], HAIR))],
        given={"hair": HAIR},
    ),
    "given and hidden": Case(
        "visible x[4] : spin\nhidden h : spin\ngiven z : spin\nterm b = each(x)\nterm W = cross(x, h)\nterm g = h * z",
        numbered("x", 4, SPIN),
        lambda x, h, g: [*x, *outer(x, h), h[0] * g[0]],
        hidden={"h": SPIN},
        given={"z": SPIN},
    ),
    "real given": Case(
        "visible x[3] : spin\ngiven age : real\nterm b = each(x)\nterm J = pairs(x)\nterm g = cross(x, age)\n"
        "term q = x[1] * age^2\nterm r = x[1] * x[2] * (age > 1)",
        numbered("x", 3, SPIN),
        lambda x, h, g: [*x, *pairs(x), *outer(x, g), x[0] * g[0] ** 2, x[0] * x[1] * (g[0] > 1)],
        given={"age": (-1.5, 0.25, 1.0, 2.0, 3.5)},
        real=True,
    ),
}

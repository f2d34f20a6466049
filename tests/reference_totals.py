"""Models with functions of totals and with impossible rows, written twice. Nothing here imports lpsdsl."""

import operator

import numpy as np
from reference import BIT, SPIN, Case, indicators, numbered, outer, pairs

JOBS = ("farm", "trade", "office")

TOTALS = {
    "k-pairwise": Case(
        "visible x[6] : binary\nterm b = each(x)\nterm J = pairs(x)\nterm V[k] = sum(x) == k for k in 3..size(x)",
        numbered("x", 6, BIT),
        lambda x, h, g: [*x, *pairs(x), *(sum(x) == k for k in range(3, 7))],
    ),
    "two totals and a covariate": Case(
        "visible s[5] : spin\nvisible t[2] : 1..3\ngiven age : real\nterm b = each(s)\nterm P = sum(s)^3 / 20\n"
        "term V = (sum(t) >= 4) * age\nterm W = (sum(t) == 3) * (sum(s) > 0) + s[1] * t[1]\nterm F = sum(s) == 1\n"
        "fix F = 0.6",
        {**numbered("s", 5, SPIN), **numbered("t", 2, (1, 2, 3))},
        lambda x, h, g: [
            *x[:5],
            sum(x[:5]) ** 3 / 20,
            (sum(x[5:]) >= 4) * g[0],
            (sum(x[5:]) == 3) * (sum(x[:5]) > 0) + x[0] * x[5],
        ],
        offset=lambda x, h, g: 0.6 * (sum(x[:5]) == 1),
        given={"age": (-1.5, 2.0)},
        real=True,
    ),
    "totals and hidden": Case(
        "visible x[4] : binary\nhidden h[2] : binary\nterm b = each(x)\nterm W = cross(x, h)\n"
        "term V = sum(x) + sum(h) == 3\nterm H = sum(h) == 1\nterm U = sum(x) == 2\nrequire sum(x) >= 1",
        numbered("x", 4, BIT),
        lambda x, h, g: [*x, *outer(x, h), sum(x) + sum(h) == 3, sum(h) == 1, sum(x) == 2],
        hidden=numbered("h", 2, BIT),
        possible=lambda x, g: sum(x) >= 1,
    ),
    "structural zeros": Case(
        "visible son, father : {farm, trade, office}\nvisible y : binary\ngiven z : binary\n"
        "term b = each(son, father, y)\nterm g = (son == farm) * z\nterm A = (father == trade) * y\n"
        "require son != father\nrequire not (z == 1 and y == 1 and son == office)",
        {"son": JOBS, "father": JOBS, "y": BIT},
        lambda x, h, g: [
            *indicators(x[0], JOBS),
            *indicators(x[1], JOBS),
            x[2],
            (x[0] == "farm") * g[0],
            (x[1] == "trade") * x[2],
        ],
        given={"z": BIT},
        possible=lambda x, g: x[0] != x[1] and not (g[0] == x[2] == 1 and x[0] == "office"),
    ),
    "islands": Case(
        "visible x[6] : binary\nterm b[i] = x[i] for i in 2..6\nterm J = grid(x)\nrequire sum(x) == 3",
        numbered("x", 6, BIT),
        lambda x, h, g: [*x[1:], *(x[i] * x[i + 1] for i in range(5))],
        possible=lambda x, g: sum(x) == 3,
    ),
}

DOMAINS = {"spin": SPIN, "binary": BIT, "0..2": (0, 1, 2), "{a, b, c}": ("a", "b", "c")}
OPERATORS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge}


def random_case(seed):
    """Random domains and roles, tables over random totals, and up to two rules."""
    rng = np.random.default_rng(seed)
    roles = ["visible"] * rng.integers(3, 6) + ["hidden"] * rng.choice([0, 0, 1, 2]) + ["given"] * rng.integers(0, 2)
    domains = [list(DOMAINS)[i] for i in rng.integers(len(DOMAINS), size=len(roles))]
    visible, hidden, given = ([v for v, own in enumerate(roles) if own == r] for r in ("visible", "hidden", "given"))

    def factor(v):
        return (f"(v{v} == b)", lambda row: row[v] == "b") if "a" in DOMAINS[domains[v]] else (f"v{v}", lambda r: r[v])

    def total(variables):
        parts = [(int(rng.choice([1, 1, 1, 2, -1])), *factor(v)) for v in variables]
        return " + ".join(f"{k} * {text}" for k, text, _ in parts), lambda row: sum(k * f(row) for k, _, f in parts)

    def some_row():
        return tuple(DOMAINS[domain][rng.integers(len(DOMAINS[domain]))] for domain in domains)

    def compared(variables, row):
        text, value = total(variables)
        sign = list(OPERATORS)[rng.integers(4)]
        number = value(row)
        return f"({text} {sign} {number})", lambda row: OPERATORS[sign](value(row), number)

    def times(first, second):
        return f"{first[0]} * {second[0]}", lambda row: first[1](row) * second[1](row)

    terms = [times(factor(0), factor(v)) for v in range(1, len(roles))]
    terms.append(compared(visible + hidden, some_row()))
    terms.append(times(compared(visible[1:], some_row()), factor((given or [0])[0])))
    text, value = total(visible + hidden[:1])
    terms.append((f"({text})^2 / 8", lambda row: value(row) ** 2 / 8))
    row = some_row()
    rules = [compared([*sorted(rng.choice(visible, 3, replace=False)), *given], row) for _ in range(rng.integers(3))]
    lines = [f"{role} v{v} : {domain}" for v, (role, domain) in enumerate(zip(roles, domains, strict=True))]
    lines += [f"term t{i} = {text}" for i, (text, _) in enumerate(terms)] + [f"require {text}" for text, _ in rules]
    unseen = tuple(DOMAINS[domains[v]][0] for v in hidden)
    return Case(
        "\n".join(lines),
        {f"v{v}": DOMAINS[domains[v]] for v in visible},
        lambda x, h, g: [value(x + h + g) for _, value in terms],
        {f"v{v}": DOMAINS[domains[v]] for v in hidden},
        {f"v{v}": DOMAINS[domains[v]] for v in given},
        possible=lambda x, g: all(holds(x + unseen + g) for _, holds in rules),
    )

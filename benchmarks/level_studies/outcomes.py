"""`classes --outcome` on three classes, whose items separate them less or more clearly."""

import numpy as np

import lpsdsl

MODEL = 'visible x[*] : binary from "x*"\nhidden c : categorical(3)\nterm b = each(x, c)\nterm W = cross(x, c)'
SHARES, MEANS = np.array([0.5, 0.3, 0.2]), np.array([0.0, 1.0, 2.0])
HIGH = np.array([[0, 0, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1]], bool)
# The chance of a class's usual answer, and whether the rows come in weighted pairs with missing outcomes.
CASES = [(0.745, False), (0.82, False), (0.93, False), (0.82, True)]


def study(rng, usual, survey=False, rows=2_000):
    classes = rng.choice(3, rows, p=SHARES)
    items = (rng.random((rows, 6)) < usual) == HIGH[classes]
    data = {f"x{j}": column for j, column in enumerate(items.T)}
    data |= {"y": rng.normal(MEANS[classes]), "noise": rng.normal(size=rows)}
    if survey:
        home = np.arange(rows) // 2
        data["y"] = np.where(rng.random(rows) < 0.2, np.nan, data["y"] + rng.normal(size=rows)[home])
        data |= {"noise": data["noise"] + rng.normal(size=rows)[home], "home": home, "w": rng.uniform(1, 4, rows)}
    return data


def rows(trials):
    for usual, survey in CASES:
        design, covered, rejected, entropies = {"cluster": "home", "weights": "w"} if survey else {}, [], [], []
        for trial in range(trials):
            data = study(np.random.default_rng([5, trial]), usual, survey)
            fit = lpsdsl.compile_model(MODEL, data, **design).fit(restarts=3)
            tables = fit.classes(data, outcome=["y", "noise"], **design)
            # The true classes have 0, 3 and 6 high items.
            ranks = tables.profiles["estimate"].to_numpy().reshape(6, 2, 3)[:, 1].sum(axis=0).argsort().argsort()
            low, high = tables.outcomes[:3, ["ci_low", "ci_high"]].to_numpy().T
            covered += list((low < MEANS[ranks]) & (MEANS[ranks] < high))
            rejected.append(tables.outcome_tests["p"][1] <= 0.05)
            entropies.append(tables.entropy)
        name = f"`classes --outcome`, entropy {np.mean(entropies):.2f}" + ", a design and missing outcomes" * survey
        yield f"{name}: intervals", 0.95, np.mean(covered), trials
        yield f"{name}: test", 0.05, np.mean(rejected), trials

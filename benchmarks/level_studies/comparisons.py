"""`compare` and the deviance, where the smaller model is true and the table is sparse or nearly so."""

import re

import numpy as np

import lpsdsl

# The variables, their levels, and the rows.
TABLES = [(2, 2, 30), (2, 5, 50), (2, 5, 600), (3, 4, 40), (8, 2, 100), (8, 2, 1_000)]
DEVIANCES = [(3, 2, 80), (6, 2, 1_000), (9, 2, 2_600), (9, 2, 30_000)]


def models(variables, levels):
    head = f"visible x[{variables}] : {{{', '.join(map(str, range(levels)))}}}\nterm b = each(x)\n"
    return lpsdsl.compile_model(head), lpsdsl.compile_model(head + "term J = pairs(x)")


def independent(seed, variables, levels, n):
    return np.random.default_rng([seed, variables, levels, n]).integers(levels, size=(n, variables))


def rows(trials, tables=TABLES):
    for variables, levels, n in tables:
        both, tests = models(variables, levels), []
        # A bootstrap takes some 80 pairs of fits, so such a table gets fewer trials.
        while len(tests) < trials and sum(test["replicates"] or 0 for test in tests) < 55 * trials:
            table = independent(len(tests), variables, levels, n)
            fits = [model.fit(table, method="mle") for model in both]
            tests.append(lpsdsl.compare(*fits, seed=len(tests)).row(1, named=True))
        simulated = np.mean([test["replicates"] is not None for test in tests])
        what = f"`compare`: {n:,} rows of {variables} variables with {levels} levels ({simulated:.0%} by the bootstrap)"
        yield what, 0.05, np.mean([(test["p_value"] or 1) <= 0.05 for test in tests]), len(tests)
    for variables, levels, n in DEVIANCES:
        model = models(variables, levels)[0]
        summaries = (model.fit(independent(i, variables, levels, n), method="mle").summary() for i in range(trials))
        p = [float(match[1]) for text in summaries if (match := re.search(r"df, p [=<] ([0-9.]+)", text))]
        what = f"the deviance: {n:,} rows of {variables} bits ({len(p) / trials:.0%} have a p-value)"
        yield what, 0.05, np.sum(np.array(p) <= 0.05) / (len(p) or 1), len(p) or trials

"""What the prior of `lpsdsl init` does to weights and intervals: python benchmarks/starter.py [DATA_FOLDER]"""

import re

import numpy as np
from harness import print_table, run_as_script

from lpsdsl import compile_model, starter_model

SCORES = np.arange(1, 6)
ROWS = 350
# Items, method and number of samples.
DESIGNS = [(5, "mle", 200), (17, "pl", 12)]
WELL_DETERMINED = 0.5


def true_pairs(items):
    """A ring of strong links with weaker ones to the second neighbours, as in a symptom network."""
    distance = abs(np.subtract.outer(np.arange(items), np.arange(items)))
    distance = np.minimum(distance, items - distance)
    return np.select([distance == 1, distance == 2], [0.6, 0.15])


def draw(pairs, rows, rng):
    """A Gibbs chain for each row. Each item's own weights are a parabola, which keeps all its scores in use."""
    centred = SCORES - 3
    states = rng.choice(centred, (rows, len(pairs)))
    for _ in range(150):
        for item, links in enumerate(pairs):
            energy = np.outer(states @ links, centred) - (links.sum() / 2 + 0.1) * centred**2
            chances = np.exp(energy).cumsum(axis=1)
            states[:, item] = centred[(chances < rng.random((rows, 1)) * chances[:, -1:]).sum(axis=1)]
    return states + 3


def without_prior(text):
    return re.sub(r"(?m)^prior.*$", "", text)


def with_prior_on_all(text):
    families = ", ".join(re.findall(r"(?m)^term (\w+)", text))
    return f"{without_prior(text)}\nprior {families} ~ normal(0, 2)"


def pair_weights(text, data, method):
    """The estimate, its error and the interval's ends, for each pair."""
    fit = compile_model(text, data).fit(method=method)
    errors, intervals = fit.bse, fit.conf_int()
    return np.array([[value, errors[k], *intervals[k]] for k, value in fit.params.items() if k[0] == "J"], float).T


def coverage(items, method, samples):
    pairs = true_pairs(items)
    truth = pairs[np.triu_indices(items, 1)]
    tables = draw(pairs, samples * ROWS, np.random.default_rng(items)).reshape(samples, ROWS, items)
    priors = {"none": without_prior, "the starter's": with_its_prior, "N(0, 2²) on every weight": with_prior_on_all}
    starters = [(starter_model(table), table) for table in tables]
    found = {
        name: np.array([pair_weights(edit(text), table, method) for text, table in starters])
        for name, edit in priors.items()
    }
    for name, fits in found.items():
        estimate, _, low, high = fits.transpose(1, 0, 2)
        covered, strong = (low <= truth) & (truth <= high), truth == truth.max()
        shift = abs(estimate - found["none"][:, 0]) / found["none"][:, 1]
        shares = [f"{covered.mean():.1%}", f"{covered[:, strong].mean():.1%}"]
        yield [
            f"{items}, `{method}`",
            samples,
            name,
            f"{estimate[:, strong].mean():.3f}",
            *shares,
            f"{shift.max():.3f}",
        ]
    renumbered = [
        pair_weights(with_its_prior(starter_model(x)), x, method)[0] for x in (tables[0] + 100, 3 - tables[0])
    ]
    change = abs(np.array(renumbered) - found["the starter's"][0, 0]).max()
    yield [f"{items}, `{method}`", 1, f"the starter's; renumbering changes a weight by {change:.0e}", "", "", "", ""]


def with_its_prior(text):
    """On ample data the starter's prior is a comment."""
    return text.replace("# prior", "prior")


def shift_on(path, method):
    text = starter_model(path)
    (plain, errors, *_), (shrunk, *_) = (
        pair_weights(t, path, method) for t in (without_prior(text), with_its_prior(text))
    )
    firm = errors <= WELL_DETERMINED
    return [
        path.name,
        f"`{method}`",
        f"{firm.sum()} of {len(firm)}",
        f"{(abs(shrunk - plain) / errors)[firm].max():.3f}",
    ]


def run(data_folder):
    header = ["items", "samples", "prior", "strong links (true: 0.6)", "coverage", "of strong links", "largest shift"]
    print_table(f"Scores 1 to 5, {ROWS} rows", header, (row for design in DESIGNS for row in coverage(*design)))
    if data_folder is None:
        print("Skipped: the public data needs its folder.")
        return
    cases = [("wenchuan.csv", "pl"), ("adhd.csv", "mle"), ("nltcs.test.csv", "mle"), ("lsat6.csv", "mle")]
    header = ["data", "method", f"pairs with an error up to {WELL_DETERMINED}", "their largest shift"]
    print_table("Public data", header, (shift_on(data_folder / "clean" / name, method) for name, method in cases))


if __name__ == "__main__":
    run_as_script(run)

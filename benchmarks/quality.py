"""Test log-likelihood of the best of some models, chosen on a sixth of the training rows."""

import numpy as np
from harness import load, pairwise, print_table, run_as_script

from lpsdsl import compile_model

# The best published figures for Markov networks on these data sets of Lowd and Davis (2010).
PUBLISHED = {"nltcs": -6.00, "plants": -12.80, "baudio": -40.32}
HIDDEN = {"restarts": 1, "tol": 1e-4}


def pairs(width, **options):
    return f"pairs, prior {width}", pairwise("spin", "prior b ~ normal(0, 3)", f"prior J ~ normal(0, {width})"), options


def triples(width):
    more = ("term T = order(3, x)", "prior b, J ~ normal(0, 1)", f"prior T ~ normal(0, {width})")
    return f"pairs and triples, prior {width}", pairwise("spin", *more), {"method": "mle"}


def machine(units, width, method):
    source = f"""
        visible x[*] : spin
        hidden h[{units}] : spin
        term b = each(x, h)
        term W = cross(x, h)
        prior b ~ normal(0, 5)
        prior W ~ normal(0, {width})
    """
    return f"RBM with {units} units, prior {width}", source, {"method": method, **HIDDEN}


def classes(count, width):
    source = f"""
        visible x[*] : spin
        hidden class : categorical({count})
        term b = each(x)
        term share = each(class)
        term W = cross(x, class)
        prior b, W ~ normal(0, {width})
        prior share ~ normal(0, 100)
    """
    return f"{count} latent classes, prior {width}", source, {"method": "mle", **HIDDEN}


CANDIDATES = {
    "nltcs": [pairs(1, method="mle"), triples(0.02), triples(0.05), classes(20, 1), machine(12, 0.5, "halo")],
    "plants": [pairs(0.3, method="cd", persistent=True), classes(60, 1), classes(150, 1)],
    "baudio": [pairs(0.03, method="pl"), classes(30, 0.3), classes(60, 0.3)],
}


def best_model(name, train, test):
    held_out = np.random.default_rng(0).permutation(len(train)) < len(train) // 6
    tried = []
    for label, source, options in CANDIDATES[name]:
        fit = compile_model(source, train[~held_out]).fit(se=False, **options)
        tried.append((fit.score(train[held_out]), label, fit, options))
        print(f"{name}, {label}: {tried[-1][0]:.3f} on the held-out rows", flush=True)
    _, label, fit, options = max(tried, key=lambda entry: entry[0])
    final = fit.model.fit(train, se=False, start=fit, **options)
    log_z = final.log_z()
    kind = "exact" if log_z.exact else f"sampled, ± {log_z.se:.2f}"
    return [name, label, f"`{final.method}`", f"{final.score(test):.3f}", kind, f"{PUBLISHED[name]:.2f}"]


def run(data_folder):
    rows = []
    for name in CANDIDATES:
        train = load(data_folder, f"{name}.train.csv.gz")
        test = load(data_folder, f"{name}.test.csv" + ".gz" * (name != "nltcs"))
        if train is not None and test is not None:
            rows.append(best_model(name, train, test))
    print_table("Test log-likelihood per row", ["data", "model", "method", "ours", "log Z", "published"], rows)


if __name__ == "__main__":
    run_as_script(run)

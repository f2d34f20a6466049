"""Small models and data for the tests of whole fits."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

from lpsdsl import compile_model

# For tests that read a fit's warnings from the fit itself.
quiet = pytest.mark.filterwarnings("ignore::lpsdsl.LpsdslWarning")


def as_saved(fit):
    """The JSON document that `fit.save` writes."""
    with tempfile.TemporaryDirectory() as folder:
        fit.save(path := Path(folder, "fit.json"))
        return json.loads(path.read_text(encoding="utf-8"))


def pairwise(d, domain="binary", *more):
    return compile_model("\n".join([f"visible x[{d}] : {domain}", "term b = each(x)", "term J = pairs(x)", *more]))


def coins(n, d, chance=0.5, seed=0):
    return (np.random.default_rng(seed).random((n, d)) < chance).astype(int)


def bursts(n, d, low=0.01, high=0.12):
    """Rare bursts make the pairs look strongly coupled, which a pairwise model carries on to the all-on state."""
    rng = np.random.default_rng(0)
    return (rng.random((n, d)) < rng.choice([low, high], (n, 1), p=[0.8, 0.2])).astype(int)


def codes(fit):
    return [warning.code for warning in fit.warnings]


def listed(by_weight):
    return np.array(list(by_weight.values()))

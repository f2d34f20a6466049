"""Spike times, and arrays as MATLAB, HDF5 and numpy save them."""

import io

import h5py
import numpy as np
import pytest
from fits import listed, quiet
from scipy.io import savemat
from series import kinetic, long_format

from lpsdsl import DataError, LpsdslWarning, compile_model, starter_model

pytestmark = quiet
LAGGED = "time\nvisible x[*] : binary\nterm b = each(x)\nterm A = cross(x, lag(x))"
X = kinetic(40, 30, np.full(3, -1.0), np.eye(3))
X[0, -1] = 1


def test_spike_times_become_bins_from_zero():
    bins, units = np.nonzero(words := X.reshape(-1, 3)[:1_171])
    words, times = words[: bins.max() + 1], (bins + np.resize([0, 0.5, 0.99], len(bins))) / 10
    expected = compile_model(LAGGED, words).fit()
    lines = [f"{unit + 1}.0\t{time:.4f}" for unit, time in sorted(zip(units, times, strict=True))]
    sources = [
        io.StringIO("\n".join(lines + lines[:5])),
        {"time": times, "quality": times * 0, "neuron": units},
        [times[units == unit] for unit in range(3)],
    ]
    for source in sources:
        fit = compile_model(LAGGED, source, bin=0.1).fit()
        assert fit.theta == pytest.approx(expected.theta) and listed(fit.bse) == pytest.approx(listed(expected.bse))
    named = compile_model(LAGGED, io.StringIO("\n".join(lines)), bin=0.1).fit()
    assert "A[unit2,lag(unit1)]" in named.params
    assert np.isfinite(named.score({"unit": [1, 2], "time": [0.05, 0.35]}, bin=0.1))


@pytest.mark.parametrize(
    ("text", "width", "message"),
    [
        ("unit,time\n1,0.5\n2,-1", 0.1, "line 3, column `time`: `-1` is not a time"),
        ("unit,time\n1,0.5\n2,late", 0.1, "line 3, column `time`: `late`"),
        ("unit,time\n1,0.5\n2,NA", 0.1, "line 3.*every spike needs its time"),
        ("unit,time\n1,0.5\n2,1.5\nTotal,2", 0.1, "line 4.*names a sum"),
        ("unit,time\n1,0.5\n2,1.5", 20, "into 1 bin"),
        ("unit,time\n1,0.5\n2,1e12", 0.001, "unit of the times"),
        ("unit,time\n1,0.5\n2,1.5", 0, "width above 0"),
        ("a,b,c\n1,2,3", 0.1, "has 3 columns"),
        ("trial,unit,time\n1,1,0.5", 0.1, "one clock"),
    ],
)
def test_bad_spike_times(text, width, message):
    with pytest.raises(DataError, match=message):
        compile_model(LAGGED, io.StringIO(text), bin=width)


def save(form, path, arrays):
    if form == "mat":
        savemat(path, arrays, appendmat=False)
    elif form == "npz":
        with open(path, "wb") as file:
            np.savez_compressed(file, **arrays)
    else:
        with h5py.File(path, "w", userblock_size=512 * (form == "7.3")) as file:
            file.update({name: np.transpose(array) if form == "7.3" else array for name, array in arrays.items()})
        with open(path, "r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file" * (form == "7.3"))
    return path


@pytest.mark.parametrize("form", ["mat", "7.3", "hdf5", "npz"])
def test_arrays_and_their_axes(form, tmp_path):
    by_hand = compile_model(LAGGED.replace("time", "time day by person"), long_format(X)).fit()
    path = save(form, tmp_path / "trials", {"rate": 50.0, "bins": X.transpose(0, 2, 1)})
    fit = compile_model(LAGGED, path, axes="trials,columns,rows").fit()
    assert fit.params == pytest.approx(by_hand.params) and fit.bse == pytest.approx(by_hand.bse)
    assert "\ntime by trial\n" in starter_model(path, axes="trials,columns,rows")
    with pytest.raises(DataError, match=r"40 × 3 × 30.*--axes"):
        compile_model(LAGGED, path)

    path = save(form, tmp_path / "two", {"stimulus": np.eye(4), "words": X.reshape(-1, 3).T})
    with pytest.raises(DataError, match=r"(?s)`words` \(3 × 1,200\).*--array"):
        compile_model(LAGGED, path)
    with pytest.raises(DataError, match="did you mean `words`"):
        compile_model(LAGGED, path, array="word")
    with pytest.raises(DataError, match="--axes columns,rows"):
        compile_model(LAGGED, path, array="words")
    assert compile_model(LAGGED, path, array="words", axes="columns,rows").fit().nobs == 1_199

    path.write_bytes(path.read_bytes()[: 700 if form == "7.3" else 200])
    with pytest.raises(DataError):
        compile_model(LAGGED, path, array="words", axes="columns,rows")


def test_a_plain_array_takes_axes_too(tmp_path):
    np.save(path := tmp_path / "words.npy", X.reshape(-1, 3).T)
    with pytest.warns(LpsdslWarning, match="transposed"):
        compile_model("visible x[*] : binary\nterm b = sum(x)", path).fit()
    assert compile_model(LAGGED, path, axes="columns,rows").fit().nobs == 1_199
    assert compile_model(LAGGED, X, axes=("trials", "rows", "columns"), where={"trial": [1, 2]}).fit().nobs == 58
    with pytest.raises(DataError, match="--axes is for arrays"):
        compile_model(LAGGED, long_format(X), axes="columns,rows")

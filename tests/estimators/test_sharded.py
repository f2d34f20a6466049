"""One fit on a real Dask cluster, which the tests start on this machine."""

import os
import signal
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from estimators.test_long import CLASSES, JACKKNIFE, PAIRS, REPLICATES, SURVEY, assert_same_fit, table
from fits import as_saved, quiet

from lpsdsl import DataError, compile_model, progress
from lpsdsl.budget import limited
from lpsdsl.estimators.mle import likelihood
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.imputation import imputed
from lpsdsl.parallel.folds import long_folds
from lpsdsl.parallel.long_patterns import LongPatterns

pytestmark = quiet
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
        silence_logs=50,
    ) as local:
        yield local


@pytest.fixture
def long_and_never_gathered(monkeypatch):
    monkeypatch.setattr(LongPatterns, "gathered", property(lambda _: pytest.fail("the rows were gathered")))
    with limited(long_patterns=400):
        yield


def in_files(folder, data):
    frame, paths = pd.DataFrame(data), [folder / f"part{i}.csv" for i in range(3)]
    for i, path in enumerate(paths):
        frame[i::3].to_csv(path, index=False)
    return paths


@pytest.mark.parametrize(
    ("source", "data", "reading", "options"),
    [
        (PAIRS, table(), {}, {"method": "lps", "se": False}),
        (PAIRS, table("w", "psu", "area", gaps=True), SURVEY, {"method": "pl"}),
        (CLASSES, table(gaps=True), {}, {"restarts": 2}),
    ],
    ids=["lps", "pl in a survey", "classes"],
)
def test_workers_give_the_fit_of_threads_to_the_last_bit(cluster, tmp_path, source, data, reading, options, request):
    files = in_files(tmp_path, data)
    plain = compile_model(source, files, **reading).fit(**options)
    request.getfixturevalue("long_and_never_gathered")
    here = compile_model(source, files, **reading).fit(**options)
    there = compile_model(source, files, scheduler=cluster.scheduler_address, **reading).fit(**options)
    assert as_saved(there) == as_saved(here)
    assert_same_fit(there, plain)
    assert there.score(files, scheduler=cluster.scheduler_address, **reading) == here.score(files, **reading)


@pytest.mark.parametrize(("reading", "options"), [(JACKKNIFE, {}), ({"weights": "w"}, {"select": "nodewise"})])
def test_replicates_and_nodewise_on_workers_are_those_of_threads(cluster, tmp_path, reading, options, limit):
    data = table("w", *REPLICATES)
    files = in_files(tmp_path, {name: column for name, column in data.items() if name not in ("x7", "x8", "x9")})
    limit(long_patterns=60)
    source = PAIRS.replace("binary", 'binary from "x*"')
    here = compile_model(source, files, **reading).fit(**options)
    there = compile_model(source, files, scheduler=cluster.scheduler_address, **reading).fit(**options)
    assert as_saved(there) == as_saved(here)


def test_workers_deal_and_impute_the_folds_as_threads_do(cluster, tmp_path, long_and_never_gathered):
    files = in_files(tmp_path, table("w", "psu", "area", gaps=True))

    def statistics(**where):
        model = compile_model(PAIRS, files, **SURVEY, **where)
        training = next(long_folds(model._compiled.dataset.patterns, 5, 0))[0]
        return likelihood(imputed(Sample(model._kernels, training))).at(np.zeros(45)).gradient.tolist()

    assert statistics(scheduler=cluster.scheduler_address) == statistics()


def test_a_dask_frame_stays_on_the_cluster_of_its_client(cluster, long_and_never_gathered):
    import dask.dataframe

    frame = pd.DataFrame(table())
    with distributed.Client(cluster) as client:
        model = compile_model(PAIRS, dask.dataframe.from_pandas(frame, npartitions=4))
        assert any("lpsdsl_shard" in str(key) for key in client.who_has())
        assert model.fit().theta == pytest.approx(compile_model(PAIRS, frame).fit().theta, abs=1e-8)


def test_a_bad_cell_on_a_worker_is_named_with_its_line(cluster, tmp_path, long_and_never_gathered):
    data = table()
    data["x3"][2000] = 7
    with pytest.raises(DataError, match=r"part2\.csv, line 668"):
        compile_model(PAIRS, in_files(tmp_path, data), scheduler=cluster.scheduler_address)


def test_the_shards_of_a_lost_worker_are_read_again(cluster, tmp_path, long_and_never_gathered):
    files, victim, steps = in_files(tmp_path, table()), cluster.workers[0].pid, iter(range(10**6))
    model = compile_model(PAIRS, files, scheduler=cluster.scheduler_address)
    undisturbed = as_saved(model.fit(method="rm"))

    @contextmanager
    def kill_at_first_step(description, total):
        yield lambda _: next(steps) or os.kill(victim, signal.SIGKILL)

    with progress.shown_on(kill_at_first_step):
        assert as_saved(model.fit(method="rm")) == undisturbed
    assert cluster.workers[0].pid != victim

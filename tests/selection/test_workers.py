import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from fits import as_saved

from lpsdsl import FitError, LpsdslWarning, compile_model, contrast, progress
from lpsdsl.parallel import cluster, tasks, workers

pytestmark = pytest.mark.filterwarnings("ignore:.few-replicates", "ignore:.few-subsamples")

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"
OPTIONS = {"select": "ebic", "bootstrap": 16, "stability": 10, "seed": 3}


@pytest.fixture(scope="module")
def alone(chain):
    return as_saved(compile_model(NETWORK, chain).fit(**OPTIONS))


def contrasted(chain, **workers):
    source, data = NETWORK + "prior J ~ normal(0, 1)", {**chain, "g": np.arange(2000) % 2}
    return contrast(source, data, "g", 19, **workers).edges.rows()


def on_replicate(number, action):
    """Runs `action` when that many replicates are in."""

    @contextmanager
    def display(description, total):
        done = iter(range(1, 10**6))
        yield lambda amount: description == "Bootstrapping" and next(done) == number and action()

    return progress.shown_on(display)


def test_two_jobs_give_the_same_fit(chain, alone):
    assert as_saved(compile_model(NETWORK, chain).fit(**OPTIONS, jobs=2)) == alone
    assert contrasted(chain, jobs=2) == contrasted(chain)


def test_without_a_scheduler_no_socket_is_made(chain, monkeypatch):
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket was made"))
    assert compile_model(NETWORK, chain).fit(bootstrap=2).replicates.shape == (2, 15)


def test_a_task_has_one_blas_thread_and_gives_the_others_back():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if "numpy" in pool["filepath"]}

    with threadpoolctl.threadpool_limits(2):
        before = threads()
        assert next(tasks.in_turn(threads, [0])) <= {1} and threads() == before


def test_the_work_of_a_killed_process_is_done_here():
    # In a worker, the second task ends its process.
    sums = ["1", f"2 if os.getpid() == {os.getpid()} else os._exit(1)", "3"]
    with workers.Workers(jobs=2) as pool:
        results = list(pool(eval, [task.replace("os.", "__import__('os').") for task in sums]))
    assert results == [1, 2, 3] and [warning.code for warning in pool.warnings] == ["workers-lost"]


def test_a_failed_task_stops_the_others_and_no_thread_crashes(monkeypatch, tmp_path):
    crashes = []
    monkeypatch.setattr(threading, "excepthook", crashes.append)
    endless = "from lpsdsl import progress\nwith progress.task('') as advance:\n while True: advance(1)"
    with pytest.raises(ZeroDivisionError), workers.Workers(jobs=2) as pool:
        list(pool(exec, ["1 / 0", endless, endless] + [f"open({str(tmp_path / 'ran')!r}, 'w')"] * 400))
    assert crashes == [] and not (tmp_path / "ran").exists()


def test_workers_follow_the_caller_to_another_folder(monkeypatch, tmp_path):
    for folder in (tmp_path, tmp_path.parent):
        monkeypatch.chdir(folder)
        with workers.Workers(jobs=2) as pool:
            assert set(pool(os.path.abspath, [".", "."])) == {os.getcwd()}


def test_results_keep_their_order_when_the_first_is_slow():
    with workers.Workers(jobs=2) as pool:
        results = list(pool(eval, ["__import__('time').sleep(0.3) or 0", *map(str, range(1, 30))]))
    assert results == list(range(30))


def test_a_cluster_gives_the_same_fit_also_when_it_loses_a_worker(chain, alone, tmp_path):
    distributed = pytest.importorskip("distributed")
    import dask.dataframe

    frame, files = pd.DataFrame(chain), [tmp_path / "first.csv", tmp_path / "second.csv"]
    frame[:700].to_csv(files[0], index=False)
    frame[700:].to_csv(files[1], index=False)
    latent = compile_model("visible x[*] : spin\nhidden h : spin\nterm b = each(x)\nterm W = cross(x, h)", chain)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path),
        silence_logs=50,
    ) as local:
        address = local.scheduler_address
        model = compile_model(NETWORK, files, scheduler=address)
        assert np.array_equal(model.fit(select="cv", scheduler=address).theta, model.fit(select="cv").theta)
        assert np.array_equal(latent.fit(restarts=2, scheduler=address).theta, latent.fit(restarts=2).theta)
        parts = dask.dataframe.from_pandas(frame, npartitions=3)
        assert np.array_equal(model.fit(parts, scheduler=address).theta, model.fit().theta)
        assert contrasted(chain, scheduler=address) == contrasted(chain)
        victim = local.workers[0].pid
        with on_replicate(2, lambda: os.kill(victim, signal.SIGKILL)):
            assert as_saved(compile_model(NETWORK, chain).fit(**OPTIONS, scheduler=address)) == alone
        assert local.workers[0].pid != victim


SCHEDULER = """
import sys, distributed
if __name__ == "__main__":
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}, local_directory=sys.argv[1],
    )
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def doomed(tmp_path, monkeypatch):
    """The process and the address of a scheduler of the test's own."""
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1.5)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SCHEDULER, tmp_path], text=True, **pipes) as process:
        yield process, process.stdout.readline().strip()
        process.kill()


def test_after_a_lost_scheduler_this_process_does_the_rest(chain, alone, doomed, capfd):
    process, address = doomed

    def kill():
        process.kill()
        # What Dask logs if it was writing at that moment, which a test cannot time.
        assert not logging.getLogger("distributed.batched").isEnabledFor(logging.INFO)

    with on_replicate(2, kill), pytest.warns(LpsdslWarning, match="workers-lost"):
        fit = compile_model(NETWORK, chain).fit(**OPTIONS, scheduler=address)
    assert as_saved(fit) | {"warnings": None} == alone | {"warnings": None}
    assert capfd.readouterr().err == ""


def test_a_scheduler_lost_while_a_frame_is_read_is_an_error(chain, doomed, capfd):
    import dask.dataframe

    process, address = doomed
    frame, pid = pd.DataFrame(chain), process.pid
    parts = dask.dataframe.from_pandas(frame, npartitions=3)
    fatal = parts.map_partitions(lambda _: os.kill(pid, signal.SIGKILL), meta=frame[:0])
    with pytest.raises(FitError, match="was lost, and the rows were kept there"):
        compile_model(NETWORK, fatal, scheduler=address)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_an_address_that_does_not_answer(chain, listening, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if listening:
            own.listen()
        with pytest.raises(FitError, match="no Dask scheduler answered"):
            compile_model(NETWORK, chain).fit(bootstrap=2, scheduler=f"tcp://127.0.0.1:{own.getsockname()[1]}")


@pytest.fixture
def bare_command(chain, tmp_path, monkeypatch):
    """`lpsdsl fit --jobs 2` on a machine without pgrep."""
    (tmp_path / "m.bm").write_text(NETWORK)
    pd.DataFrame(chain).to_csv(tmp_path / "d.csv", index=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    return [sys.executable, "-m", "lpsdsl", "fit", tmp_path / "m.bm", tmp_path / "d.csv", "--jobs", "2"]


def test_two_jobs_end_quietly(bare_command):
    run = subprocess.run([*bare_command, "--bootstrap", "40"], capture_output=True, timeout=50)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="reads /proc")
@pytest.mark.parametrize("delay", [0.0, 1.5], ids=["as they start", "later"])
def test_ctrl_c_ends_the_command_and_its_workers(bare_command, delay):
    with subprocess.Popen(
        [*bare_command, "--bootstrap", "500000"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            while run.poll() is None and len(children_of(run.pid)) < 3:
                time.sleep(0.002)
            time.sleep(delay)
            os.killpg(run.pid, signal.SIGINT)
            # The pipes close only once every worker has ended too.
            _, errors = run.communicate(timeout=50)
        except BaseException:
            os.killpg(run.pid, signal.SIGKILL)
            raise
    assert (run.returncode, errors.strip()) == (130, b"")


@pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="reads /proc")
def test_workers_end_when_their_parent_is_killed(bare_command):
    command = [*bare_command, "--bootstrap", "500000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as run:
        try:
            while run.poll() is None and len(children_of(run.pid)) < 4:
                time.sleep(0.01)
            time.sleep(1)
            run.kill()
            # The pipes close only once every worker has ended too.
            run.communicate(timeout=30)
        except BaseException:
            os.killpg(run.pid, signal.SIGKILL)
            raise


def children_of(parent):
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            if os.getsid(int(entry)) == parent != int(entry):
                found.append(entry)
        except OSError:
            continue
    return found

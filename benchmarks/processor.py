"""Processor time, which other work on the machine disturbs less than it does the clock; and peak memory."""

import json
import os
import subprocess
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
output = subprocess.run(sys.argv[1:], check=True, capture_output=True, text=True).stdout
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6])
print(output)
"""


def processor_seconds(work):
    with threadpool_limits(1):
        start = time.process_time()
        result = work()
        return time.process_time() - start, result


def best_processor_seconds(*works, rounds):
    """The least time of each work, on one thread. They take turns."""
    return np.min([[processor_seconds(work)[0] for work in works] for _ in range(rounds)], axis=0)


def python_process(*arguments, folder=None):
    """The processor seconds, peak megabytes and output of Python with these arguments, on one thread."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True)
    figures, output = done.stdout.split("\n", 1)
    return *json.loads(figures), output

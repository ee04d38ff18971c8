"""The process is left as it was found."""

import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayeslin as bl
from bayeslin._base import threads
from bayeslin._base.parts import Parts
from bayeslin._cli import main
from bayeslin._data.readers import frames
from bayeslin._design import array_rows
from support import problem, refused


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.fixture
def two_threads(monkeypatch):
    """BLAS on two threads, and a pool at work on many small blocks."""
    monkeypatch.setattr(threads, "cores", lambda: 2)
    monkeypatch.setattr(array_rows, "BLOCK_VALUES", 40)
    with threadpool_limits(2, user_api="blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no threads")
        yield


@pytest.mark.usefixtures("two_threads")
def test_fits_from_four_threads_give_blas_back():
    X, y = problem(200, 3)

    def work(seed):
        return bl.lasso(X, y, seed=seed), bl.loo(bl.fit(X, y), X, y)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))
    assert blas_threads() == {2}


@pytest.mark.usefixtures("two_threads")
def test_an_error_that_is_kept_does_not_keep_blas(monkeypatch):
    """A notebook keeps the last traceback, and whatever its frames hold."""
    stages = Parts.of(range(50)).map(abs).flat_map(lambda i: [i]).map(lambda i: 1 / (i - 9))
    with pytest.raises(ZeroDivisionError) as first:
        list(stages)
    X, y = problem(200, 3)
    table = {"x": X[:, 0], "y": y}
    monkeypatch.setattr(frames, "_CHUNK_ROWS", 10)
    with refused("different responses") as second:
        bl.compare({"a": bl.fit("y ~ x", table), "b": bl.fit("x ~ y", table)}, table)
    assert (bool(first.tb and second.tb), blas_threads()) == (True, {2})


def state():
    return {
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "warnings": (list(warnings.filters), warnings.showwarning),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[2]),  # noqa: NPY002
        "pandas": pd.get_option("display.max_rows"),
        "matplotlib": {k: v for k, v in dict.items(matplotlib.rcParams)},  # noqa: C416
        "process": (dict(os.environ), os.getcwd(), sys.stdout.errors, sys.getrecursionlimit()),
        "blas": blas_threads(),
        "threads": set(threading.enumerate()),
    }


def test_commands_change_no_setting(frame, tmp_path, monkeypatch):
    def commands():
        assert main(["fit", "y ~ a + g", "d.csv", "--prior", "horseshoe", "-o", "m.npz"]) == 0
        assert main(["report", "m.npz", "d.csv", "-o", "page.html"]) == 0
        assert main(["predict", "m.npz", "absent.csv"]) == 2

    monkeypatch.chdir(tmp_path)
    frame.to_csv("d.csv")
    commands()  # what other libraries do as they are imported is their own affair
    with open("printed", "w", errors="backslashreplace") as printed:
        monkeypatch.setattr(sys, "stdout", printed)
        before = state()
        commands()
        after = state()
    assert after.pop("threads") <= before.pop("threads")
    assert after == before

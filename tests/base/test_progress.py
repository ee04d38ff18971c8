"""Long work shows itself on a terminal, and ends when nobody waits for it."""

import io
import sys
import threading

import numpy as np
import pytest

import bayeslin as bl
from bayeslin._base import progress, threads

X = np.random.default_rng(0).normal(size=(40, 8))
y = X[:, 0] + np.random.default_rng(1).normal(size=40)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.filterwarnings("ignore:The chains")
@pytest.mark.parametrize(
    ("work", "label"),
    [
        (lambda: bl.fit(X, y, prior=bl.Horseshoe(), draws=50), "Sampling"),
        (lambda: bl.fit(X, y, prior=bl.SpikeAndSlab(), draws=50), "Sampling"),
        (lambda: bl.lasso_path(X, y), "lasso's path"),
        (lambda: bl.lasso(X, y), "Cross-validating"),
    ],
)
def test_a_bar_is_shown_and_then_removed(work, label, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", -1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    work()
    shown = terminal.getvalue()
    assert label in shown
    assert shown.count("\x1b[?25l") == shown.count("\x1b[?25h") > 0  # the cursor is back
    assert sys.stderr is terminal


def test_workers_stop_when_their_caller_does(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    has_begun, finished = threading.Event(), []

    def work(item):
        if not item:
            has_begun.wait(30)
            raise KeyboardInterrupt
        with progress.progress("Working", None) as advance:
            for _ in range(3000):
                has_begun.set()
                threading.Event().wait(0.01)
                advance(1)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt):
        list(threads.ordered_map(work, range(2)))
    assert not finished

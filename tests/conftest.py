"""Settings and fixtures for every test."""

import gc

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from bayeslin._engines.integrated import regions

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would search all that the tests import


@pytest.fixture
def _few_nodes(monkeypatch):
    monkeypatch.setattr(regions, "_A_MOMENT", regions._A_MOMENT / 40)


@pytest.fixture
def _undrawn(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def frame():
    """60 complete rows: numbers a, b (positive) and w (positive), categories g and h, and y."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(3, 2, 60), rng.uniform(1, 5, 60)
    g, h = np.resize(["red", "blue", "green"], 60), np.resize(["lo", "hi"], 60)
    y = 1 + 2 * a - b + 1.5 * (g == "red") + rng.normal(size=60)
    return pd.DataFrame({"y": y, "a": a, "b": b, "g": g, "h": h, "w": rng.uniform(0.5, 2, 60)})

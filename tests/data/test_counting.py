"""Every row counts once, with its own weight, and within the limits on memory."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import bayeslin as bl
from support import close, refused, saved_as, steps, warns

TABLE = steps().assign(k=np.resize([1, 2, 3], 48))


@pytest.mark.parametrize("other", ["*.csv", "d.csv", "./d.csv", "link.txt"])
def test_a_file_counts_once(other, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.txt").symlink_to(saved_as(tmp_path / "d.csv", TABLE))
    with warns("named twice is read only once"):
        assert bl.fit("y ~ x", [other, "d.csv"]).n == 48


@pytest.mark.parametrize("role", ["counts", "weights"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_remembered_column_is_used_or_missed_aloud(role, order, tmp_path):
    fit = bl.fit("y ~ x", TABLE, **{role: "k"})
    paths = [saved_as(tmp_path / "has.csv", TABLE), saved_as(tmp_path / "lacks.csv", steps())]
    with warns(f"{role} from the column 'k', which is not in .*lacks.csv"):
        updated = fit.update(paths[::order])
    default = 1 if role == "counts" else TABLE.k.mean()
    expected = fit.update(TABLE).update(steps(), **{role: np.full(48, default)})
    close([updated.n, *updated.coef], [expected.n, *expected.coef])
    with warns("not in the data"):
        fit.update(steps())


def test_arrays_lack_a_remembered_column():
    fit = bl.fit(TABLE[["x", "k"]], TABLE.y, counts="k")
    with warns("counts from the column 'k'"):
        assert fit.update(np.array([1.0]), 3.0).n == fit.n + 1


ROWS = np.arange(60_000)
WIDE = {"y": np.sin(ROWS), "a": ROWS % 200, "b": ROWS // 200 % 200}


@pytest.mark.parametrize(
    "call",
    [
        lambda: bl.fit("y ~ C(a):C(b)", WIDE),
        lambda: bl.fit("y ~ 1", WIDE, noise=bl.Gaussian("~ C(a):C(b)")),
        lambda: bl.mle(sparse.eye(60_000, 40_000, format="csr"), WIDE["y"]),
    ],
)
def test_a_limit_is_checked_before_memory_is_taken(call):
    tracemalloc.start()
    try:
        with refused("60,000 rows.*limit"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()

"""Sparse rows: penalties beside scikit-learn, and the posterior beside its floor."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import Lasso, Ridge

import bayeslin as bl
from benchmarks.speed._timing import duration, megabytes, peak_bytes, print_table, seconds


def problem(n, d):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=0.001, format="csr", random_state=rng)
    X.data = rng.normal(size=X.nnz)
    return X, 1 + X[:, :500] @ rng.normal(0, 3, 500) + rng.normal(size=n)


def penalties(n, d):
    X, y = problem(n, d)
    penalty = 0.03 * np.abs(X.T @ (y - y.mean())).max()
    for name, ours, peer in (
        ("ridge", partial(bl.ridge, penalty=1), Ridge(1)),
        ("lasso", partial(bl.lasso, penalty=penalty), Lasso(penalty / n, max_iter=10_000)),
    ):
        ours, rough = partial(ours, X, y), seconds(partial(peer.fit, X, y))
        own, theirs = seconds(ours), seconds(partial(peer.set_params(tol=1e-10).fit, X, y))
        gap, verdict = (
            np.abs(peer.coef_ - ours().coef[1:]).max(),
            "met" if own <= theirs else "**missed**",
        )
        times = map(duration, (own, theirs, rough))
        yield [
            name,
            *times,
            f"{gap:.0e}",
            f"{theirs / own:.2f}×",
            verdict,
            megabytes(peak_bytes(ours)),
        ]


def run(scale):
    n, d = round(20_000 * scale), round(50_000 * scale)
    header = [
        "",
        "bayeslin",
        "scikit-learn, tol 1e-10",
        "its default tol",
        "gap",
        "lead",
        "≥ 1×",
        "memory",
    ]
    print_table(f"{n:,} × {d:,}, with 0.1% filled", header, penalties(n, d))
    X, y = problem(n // 10, n)
    ours = partial(bl.fit, X, y, prior=bl.Shrink(standardize=False))
    own, floor = seconds(ours), seconds(lambda: np.linalg.eigh((X @ X.T).toarray()))
    row = [
        duration(own),
        duration(floor),
        f"{own / floor:.2f}×",
        "met" if own < 2 * floor else "**missed**",
    ]
    header = ["bayeslin", "XXᵀ and its eigenvectors", "ratio", "< 2×", "memory"]
    print_table(
        f"The posterior under `Shrink`, {n // 10:,} × {n:,}",
        header,
        [[*row, megabytes(peak_bytes(ours))]],
    )

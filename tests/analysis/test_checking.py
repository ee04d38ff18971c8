"""check finds what was planted, and little else."""

import numpy as np
import pytest

import bayeslin as bl
from support import close, diamonds, problem


def kinds(X, y, **options):
    return [
        finding.split()[0].strip(":")
        for finding in bl.check(bl.fit(X, y, **options), X, y).findings
    ]


def test_the_diamonds():
    data = diamonds()
    result = bl.check(bl.fit("price ~ carat", data), data)
    top = result.table().set_index(["along", "group"]).loc["carat", "top fifth"]
    assert top["coverage"] == pytest.approx(0.67, abs=0.02)
    assert any(finding.startswith("Uneven spread along carat") for finding in result.findings)


@pytest.mark.parametrize(("n", "d", "prior"), [(15, 2, None), (60, 8, bl.Shrink()), (500, 3, None)])
def test_a_right_model_rarely_has_a_finding(n, d, prior):
    assert np.mean([bool(kinds(*problem(n, d, seed), prior=prior)) for seed in range(120)]) < 0.1


def test_planted_faults():
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-2, 2, (600, 2)), rng.normal(size=600)
    line = X @ [1, 2]
    assert kinds(X, line + noise) == []
    assert kinds(X, line + 0.5 * X[:, 1] ** 2 + noise) == ["Curvature"]
    assert kinds(X, line + noise * np.exp(0.2 * X[:, 0])) == ["Uneven"]
    assert kinds(X, line + rng.standard_t(3, 600)) == ["Heavy"]
    X[41] = 30
    assert "42 (Cook" in bl.check(bl.fit(X, line + noise), X, line + noise).findings[-1]


def test_coverage_is_that_of_the_leave_one_out_intervals(frame):
    fit = bl.fit("y ~ a + b + g", frame)
    inside, result = np.abs(bl.loo(fit, frame).pit - 0.5) <= 0.4, bl.check(fit, frame, level=0.8)
    table = result.table().set_index(["along", "group"])["coverage"]
    close(result.coverage, inside.mean())
    close(table["g", "red"], inside[frame["g"] == "red"].mean())
    close(table["a", "top fifth"], inside[frame["a"] > frame["a"].quantile(0.8)].mean())

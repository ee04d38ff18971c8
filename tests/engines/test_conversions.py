"""The manual's conversions, against the other libraries themselves."""

import shutil
import subprocess

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import ElasticNet
from sklearn.preprocessing import StandardScaler

import bayeslin as bl
from support import close, grouped, problem, with_ones

X, y = problem(50, 4)
n, alpha = len(y), 0.1


@pytest.mark.parametrize("ratio", [1, 0.5])
def test_statsmodels(ratio):
    penalties = np.append(0, np.full(4, alpha))
    start = sm.OLS(y, with_ones(X)).fit().params  # from zero, its solver stops early
    theirs = sm.OLS(y, with_ones(X)).fit_regularized(
        start_params=start, alpha=penalties, L1_wt=ratio, cnvrg_tol=1e-13, maxiter=5000
    )
    close(bl.lasso(X, y, penalty=n * alpha, l1_ratio=ratio).coef, theirs.params, 1e-6)


def test_a_standard_scaler():
    scaled = StandardScaler().fit_transform(X)
    theirs = ElasticNet(alpha, l1_ratio=0.5, tol=1e-12).fit(scaled, y).predict(scaled)
    close(bl.lasso(X, y, penalty=n * alpha, l1_ratio=0.5, standardize=True).predict(X), theirs)


@pytest.mark.parametrize(("ratio", "penalty"), [(1, n * alpha), (0, n * alpha / y.std())])
def test_glmnet(ratio, penalty, tmp_path):
    def r(code):
        return subprocess.run(["Rscript", "-e", code], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("Rscript") or r("library(glmnet)").returncode:
        pytest.skip("R's glmnet is not installed")
    np.savetxt(tmp_path / "rows", np.column_stack([y, X]))
    theirs = r(
        "d <- as.matrix(read.table('rows')); options(digits=15); "
        f"cat(coef(glmnet::glmnet(d[, -1], d[, 1], alpha={ratio}, lambda={alpha}, thresh=1e-20))[, "
        "1])"
    )
    ours = bl.lasso(X, y, penalty=penalty, l1_ratio=ratio, standardize=True)
    close(ours.coef, np.array(theirs.stdout.split(), float), 1e-7)


def test_statsmodels_sandwiches():
    data = grouped()
    for noise, options in [
        (bl.Sandwich(), {"cov_type": "HC2"}),
        (bl.Sandwich(kind="HC1"), {"cov_type": "HC1"}),
        (bl.Sandwich(data.g, "HC1"), {"cov_type": "cluster", "cov_kwds": {"groups": data.g}}),
    ]:
        expected = sm.WLS(data.y, with_ones(data.x), data.w).fit(**options).bse
        close(bl.mle("y ~ x", data, weights="w", noise=noise).stderr, expected)

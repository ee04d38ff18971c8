"""The same models in PyMC, sampled by nutpie. Run by `_peers.pymc` in PyMC's own environment."""

import json
import sys
import time

import arviz as az
import numpy as np
import nutpie
import pymc as pm


def bayesian_lasso(X, y):
    centred = X - X.mean(axis=0)
    sd = pm.Deterministic("noise_sd", pm.math.exp(pm.Flat("log_sd", initval=0.0)))
    rate = pm.math.sqrt(pm.Gamma("rate_squared", 1, len(y) / 100))
    w = pm.Laplace("w", 0, sd / rate / np.linalg.norm(centred, axis=0), shape=X.shape[1])
    pm.Normal("y", pm.Flat("level") + centred @ w, sd, observed=y)


def noise_model(X, y, Z, df):
    """X has orthogonal columns, for the sampler's sake. A df of 0 is learnt."""
    w = pm.Flat("w", shape=X.shape[1], initval=np.linalg.lstsq(X, y)[0])
    log_sd = pm.Flat("log_sd", initval=np.log(y.std()))
    pm.Deterministic("noise_sd", pm.math.exp(log_sd))
    if Z.size:
        log_sd += (Z - Z.mean(axis=0)) / Z.std(axis=0) @ pm.Normal("spread", 0, 5, shape=Z.shape[1])
    if df == np.inf:
        pm.Normal("y", X @ w, pm.math.exp(log_sd), observed=y)
        return
    nu = float(df)
    if not df:
        nu = 1 + pm.HalfFlat("df_less_one", initval=4.0)
        pm.Potential("df_prior", pm.logp(pm.Gamma.dist(2, 0.1), nu))
    pm.StudentT("y", nu, mu=X @ w, sigma=pm.math.exp(log_sd), observed=y)


def main(name, path, draws):
    with pm.Model() as model:
        globals()[name](**np.load(path))
    compiled = nutpie.compile_pymc_model(model)
    start = time.perf_counter()
    trace = nutpie.sample(compiled, draws=int(draws), chains=4, seed=0, progress_bar=False)
    seconds = time.perf_counter() - start
    ess = az.ess(trace, var_names=["w", "noise_sd"])
    w = trace.posterior["w"].to_numpy()
    w = np.column_stack(
        [w.reshape(-1, w.shape[-1]), trace.posterior["noise_sd"].to_numpy().ravel()]
    )
    result = {
        "seconds": seconds,
        "ess": min(float(ess[name].min()) for name in ("w", "noise_sd")),
        "mean": w.mean(axis=0).tolist(),  # w, and then noise_sd
        "cov": np.cov(w.T).tolist(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Coverage of 95% intervals under Unstructured, in trials where those who do badly drop out."""

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.quality.groups import holds
from benchmarks.speed._timing import print_table

FORMULA = "y ~ baseline + treated * visit"
NOISE = bl.Unstructured("visit", by="patient")
GAIN = 0.05  # of the treated, at each visit after the first
DROPOUT = 0.4  # about this share has left by the last visit
# Patients, visits, the share of visits missed by chance, and the df of the noise.
DESIGNS = [(30, 4, 0, None), (100, 4, 0.1, 5), (100, 10, 0.05, None)]
REPEATS = 400


def covariance(visits):
    """The sd doubles, and the correlation fades from 0.9 towards 0.4."""
    t = np.arange(visits)
    sds = 1 + t / visits
    return (0.4 + 0.6 * 0.8 ** np.abs(t[:, None] - t)) * np.outer(sds, sds)


def trial(patients, visits, missed=0.0, df=None, seed=0):
    """Every scheduled row, with a column that says which were seen."""
    rng = np.random.default_rng(seed)
    patient, week = np.indices((patients, visits))
    steps = rng.normal(size=week.shape) if df is None else rng.standard_t(df, week.shape)
    noise = steps @ np.linalg.cholesky(covariance(visits)).T
    baseline = rng.normal(size=patients)[patient]
    y = 0.5 * baseline + (0.1 + GAIN * (patient % 2)) * week + noise
    stays = rng.random(week.shape) > 2 * DROPOUT / visits * expit(noise)
    is_in = np.cumprod(np.column_stack([np.ones(patients), stays[:, :-1]]), axis=1) > 0
    columns = {"y": y, "patient": patient, "week": week, "treated": patient % 2}
    columns |= {"baseline": baseline, "seen": is_in & (rng.random(week.shape) >= missed)}
    rows = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return rows.assign(visit=[f"v{week:02}" for week in rows["week"]])


def replication(patients, visits, missed, df, seed):
    rows = trial(patients, visits, missed, df, seed)
    seen, unseen = rows[rows["seen"]], rows[~rows["seen"]]
    fit = bl.fit(FORMULA, seen, noise=NOISE)
    estimate = bl.mle(FORMULA, seen, noise=NOISE, reml=True)
    truth = covariance(visits)
    correlation = truth[0, -1] / np.sqrt(truth[0, 0] * truth[-1, -1])
    interval = fit.noise_table().loc[f"cor(v00, v{visits - 1:02})", ["lower", "upper"]]
    return [
        holds(fit.interval()[-1], GAIN * (visits - 1)),
        holds(estimate.table().iloc[-1][["lower", "upper"]].to_numpy(), GAIN * (visits - 1)),
        holds(interval.to_numpy(), correlation),
        holds(fit.predictive(unseen).interval(), unseen["y"].to_numpy()),
    ]


def run(scale):
    repeats = round(REPEATS * scale)

    def row(design):
        found = np.mean([replication(*design, seed) for seed in range(repeats)], axis=0)
        patients, visits, missed, df = design
        noise = f"t({df})" if df else "normal"
        return [str(patients), str(visits), f"{missed:.0%}", noise, *(f"{v:.1%}" for v in found)]

    header = ["patients", "visits", "missed", "noise", "last visit's effect", "by REML"]
    header += ["a correlation", "unseen visits"]
    with threadpool_limits(1):
        print_table(f"`{FORMULA}`, with {repeats:,} simulations", header, map(row, DESIGNS))


if __name__ == "__main__":
    main(run, __spec__, __doc__)

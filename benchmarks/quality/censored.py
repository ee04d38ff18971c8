"""Censored responses: coverage of 95% intervals, and the gaps from exact sampling."""

import argparse
import runpy
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality.groups import holds, judged
from benchmarks.speed._timing import machine, print_table

GIBBS = Path(__file__).resolve().parents[2] / "tests" / "censored_gibbs.py"
TRUTH = np.array([1, 1, 0.5])  # the intercept, x within the groups, and z between them


class Case(NamedTuple):
    """The model that is fitted, and the rows that are simulated. The noise has a scale of 1."""

    terms: str = ""
    noise: object = None
    groups: int = 50
    size: int = 4
    share: float = 0.4  # of the rows that are censored, on average
    group_sd: float = 0
    df: float | None = None  # The noise is Student's t, or normal for None.
    growth: float = 0  # The log sd grows by this much for one unit of x.
    log_sd_spread: float = 0  # This is the sd of the groups' own log sds.


POOLED = " + (1 | g)"
CASES = {
    "200 rows": Case(),
    "40 rows": Case(groups=10),
    "80% censored": Case(share=0.8),
    "t(10), taken for normal": Case(df=10),
    "student": Case(noise=bl.StudentT(), df=4),
    "spread": Case(noise=bl.Gaussian("~ x"), growth=0.3),
    "240 groups": Case(POOLED, groups=240, group_sd=1),
    "20 groups": Case(POOLED, groups=20, group_sd=1),
    "groups, 75% censored": Case(POOLED, groups=240, group_sd=1, share=0.75),
    "groups of sd 3": Case(POOLED, groups=240, group_sd=3),
    "groups, student": Case(POOLED, bl.StudentT(4), groups=240, group_sd=1, df=4),
    "group spread": Case(POOLED, bl.Gaussian("~ (1 | g)"), size=10, group_sd=1, log_sd_spread=0.4),
    "sandwich": Case(noise=bl.Sandwich("g"), size=10, group_sd=1),
}


def simulated(case, rng, groups=None):
    groups = groups or case.groups
    g = np.repeat(np.arange(groups), case.size)
    x, z = rng.normal(size=len(g)), rng.normal(size=groups)[g]
    errors = rng.standard_t(case.df, len(g)) if case.df else rng.normal(size=len(g))
    errors *= np.exp(case.growth * x + case.log_sd_spread * rng.normal(size=groups)[g])
    y = TRUTH @ [np.ones(len(g)), x, z] + case.group_sd * rng.normal(size=groups)[g] + errors
    return {"y": y, "x": x, "z": z, "g": g}


def limit_of(case):
    return np.quantile(simulated(case, np.random.default_rng(0), 50_000)["y"], case.share)


def fitted(verb, case, rows, limit):
    return verb(f"y ~ x + z{case.terms}", rows, noise=[case.noise, bl.Censored(limit)])


def coverage(name, verb, repeats):
    case, rng = CASES[name], np.random.default_rng(zlib.crc32(name.encode()))
    limit, found, failures = limit_of(case), [], 0
    for _ in range(repeats):
        try:
            fit = fitted(verb, case, simulated(case, rng), limit)
        except bl.BayeslinError:
            failures += 1
            continue
        covered = [holds(*both) for both in zip(fit.interval(), TRUTH, strict=True)]
        if verb is bl.fit:
            new = simulated(case, rng)
            new["g"] += case.groups
            covered.append(holds(fit.predictive(new).interval(), new["y"]))
            if case.terms:
                sds = fit.group_table()[["lower", "upper"]].to_numpy()
                covered.append(holds(sds, case.group_sd))
        found.append(covered)
    shares = [judged(share, case.groups * case.size) for share in np.mean(found, axis=0)]
    return [name, f"`{verb.__name__}`", *shares, *[""] * (5 - len(shares)), str(failures)]


def gaps(name, sweeps):
    case = CASES[name]
    rows, limit = simulated(case, np.random.default_rng(1)), limit_of(case)
    fit = fitted(bl.fit, case, rows, limit)
    X = np.column_stack([np.ones(len(rows["y"])), rows["x"], rows["z"]])
    draws = runpy.run_path(str(GIBBS))["censored_gibbs"](
        X,
        np.maximum(rows["y"], limit),
        rows["g"],
        rows["y"] <= limit,
        sweeps,
        case.df,
        pools_noise=case.log_sd_spread > 0,
    )
    means = np.array([*fit.coef, fit.noise_sd, fit.group_table()["mean"].iloc[0]])
    errors = np.abs(means - draws.mean(axis=0)) / draws.std(axis=0)
    ratio = np.abs(fit.sd / draws.std(axis=0)[:3] - 1).max()
    return [name, f"{errors[:3].max():.2f}", f"{ratio:.1%}", *(f"{e:.2f}" for e in errors[3:])]


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="CASE", help=f"any of: {'; '.join(CASES)}".replace("%", "%%")
    )
    parser.add_argument("--repeats", type=int, default=1000, help="simulations for each row")
    parser.add_argument("--sweeps", type=int, default=40_000, help="of exact sampling")
    parser.add_argument("--mle", action="store_true", help="cover with mle in place of fit")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CASES]:
        parser.error(f"no case {unknown[0]!r}; choose from {'; '.join(CASES)}")
    names, verb = args.names or CASES, bl.mle if args.mle else bl.fit
    print(machine())
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    with threadpool_limits(1):
        if args.sweeps:
            print_table(
                f"Gaps from {args.sweeps:,} exact draws, in sds",
                ["case", "worst coefficient", "its sd", "`noise_sd`", "the groups' sd"],
                (gaps(name, args.sweeps) for name in names if CASES[name].terms),
            )
        if args.repeats:
            print_table(
                f"Coverage in {args.repeats:,} simulations",
                ["case", "by", "intercept", "x", "z", "new rows", "the groups' sd", "refused"],
                (coverage(name, verb, args.repeats) for name in names),
            )


if __name__ == "__main__":
    main()

"""How near s(x) comes to known curves, and how much of them its band holds, beside its peers."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.quality.groups import holds
from benchmarks.quality.series import judged
from benchmarks.speed._timing import print_table

ROWS, NOISE = 200, 0.5  # of each curve's sd
CURVES = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "exponential": lambda x: np.exp(2 * x),
    "two humps": lambda x: 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10,
    "bump on a line": lambda x: x + np.exp(-((x - 0.5) ** 2) / 0.02),
    "logistic step": lambda x: 1 / (1 + np.exp(20 * (0.5 - x))),
    "line": lambda x: x,
}
PEERS = {
    "mgcv": [os.environ.get("MGCV_RSCRIPT", "Rscript"), "_smooths.R"],
    "pyGAM": [os.environ.get("PYGAM_PYTHON", sys.executable), "-P", "_smooths.py"],
}


def simulated(name, repeats):
    """x, the curve at unit sd, and a column of responses for each repeat."""
    rng = np.random.default_rng(0)
    truth = CURVES[name](x := rng.uniform(size=ROWS))
    truth = truth / truth.std()
    return x, truth, truth[:, None] + NOISE * rng.normal(size=(ROWS, repeats))


def ours(x, truth, responses):
    """The root mean square error, the coverage, and the median degrees of freedom."""
    found = []
    for y in responses.T:
        fit = bl.fit("y ~ s(x)", {"x": x, "y": y})
        law, edf = fit.predictive({"x": x}, include_noise=False), fit.table().edf["s(x)"]
        found.append([np.mean((law.mean - truth) ** 2), holds(law.interval(), truth), edf])
    squares, covered, edf = np.transpose(found)
    return np.sqrt(squares.mean()), covered.mean(), np.median(edf)


def theirs(peer, x, truth, responses):
    """The error and the coverage; NaN if it is not installed."""
    *program, script = PEERS[peer]
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.csv"), Path(folder, "out.csv")
        np.savetxt(given, np.column_stack([x, responses]), delimiter=",")
        try:
            subprocess.run(
                [*program, Path(__file__).with_name(script), given, found],
                check=True,
                capture_output=True,
            )
        except (OSError, subprocess.CalledProcessError):
            print(f"{peer} could not be run.", file=sys.stderr)
            return np.nan, np.nan
        mean, se = np.split(np.loadtxt(found, delimiter=","), 2)
    errors = mean - truth[:, None]
    return np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors) < 1.96 * se)


def fast_wave(rng):
    x = rng.uniform(0, 10, 1000)
    truth = np.sin(8 * x)
    return bl.fit("y ~ s(x)", {"x": x, "y": truth + rng.normal(0, 0.3, 1000)}), x, truth


def beyond_the_rows(rng):
    x, truth = np.arange(150.0), rng.normal(size=150).cumsum().cumsum()
    fit = bl.fit("y ~ s(x)", {"x": x[:100], "y": truth[:100] + rng.normal(size=100)})
    return fit, x[100:], truth[100:]


def updated_beyond(rng):
    old, new = rng.uniform(0, 4, 400), rng.uniform(4, 10, 600)
    first, more = ({"x": x, "y": np.sin(x) + rng.normal(0, 0.3, len(x))} for x in (old, new))
    return bl.fit("y ~ s(x)", first).update(more), new, np.sin(new)


BEYOND_TWENTY_KNOTS = {
    "sin(8x) on 0 to 10": fast_wave,
    "a twice-summed random walk, 50 steps past 100": beyond_the_rows,
    "sin(x) on 4 to 10, in an update of a fit on 0 to 4": updated_beyond,
}


def covered(case, repeats):
    cases = (case(np.random.default_rng(seed)) for seed in range(repeats))
    return np.mean(
        [holds(fit.predictive({"x": x}, False).interval(), truth) for fit, x, truth in cases]
    )


def run(scale=1.0):
    def rows():
        for name in CURVES:
            case = simulated(name, max(2, round(200 * scale)))
            error, coverage, edf = ours(*case)
            (mgcv, mgcv_coverage), (pygam, _) = (theirs(peer, *case) for peer in PEERS)
            ratios = ((error / mgcv, 1.1), (error / pygam, 1))
            marked = (f"**{r:.2f}**" if round(r, 2) > most else f"{r:.2f}" for r, most in ratios)
            yield [
                name,
                f"{edf:.1f}",
                judged(coverage, 0.93, 0.98),
                f"{mgcv_coverage:.1%}",
                *marked,
            ]

    header = [
        "curve",
        "median edf",
        "band covers",
        "mgcv's covers",
        "error over mgcv's",
        "over pyGAM's",
    ]
    with threadpool_limits(1):
        print_table("Smooths", header, rows())
        shares = (
            [name, judged(covered(case, max(2, round(500 * scale))), 0.9, 0.98)]
            for name, case in BEYOND_TWENTY_KNOTS.items()
        )
        print_table("Curves that need more knots", ["case", "band covers"], shares)


if __name__ == "__main__":
    main(run, __spec__, __doc__)

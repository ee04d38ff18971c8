"""One row at a time, beside bayesianbandits."""

from functools import partial

import numpy as np
import pandas as pd

import bayeslin as bl
from benchmarks.speed._timing import duration, in_turns, print_table, regression, verdict

STEPS = 500


def take_steps(step, state, X, y):
    for i in range(STEPS):
        state = step(state, X[i : i + 1], y[i : i + 1])


def per_step(contenders, X, y):
    calls = (partial(take_steps, step, state, X, y) for step, state in contenders)
    return [total / STEPS for total in in_turns(*calls)]


def update_and_draw(fit, x, y, rng=np.random.default_rng(0)):  # noqa: B008
    fit = fit.update(x, y)
    fit.sample(1, rng)
    return fit


def predict(fit, x, _):
    fit.predictive(x).interval()
    return fit


def their_step(model, x, y):
    model.partial_fit(x, y).sample(x)
    return model


def beside_curves():
    """An update with 48 rows, and their intervals."""
    rng = np.random.default_rng(0)
    t, hour, x = rng.uniform(0, [30, 24, 1], (10_048, 3)).T
    y = np.sin(t / 5) + np.sin(hour * np.pi / 12) + x + rng.normal(size=len(t))
    rows = pd.DataFrame({"t": t, "hour": hour, "x": x, "y": y})
    old, new = rows[:-48], rows[-48:]
    fits = [bl.fit(f"y ~ {terms} + x", old) for terms in ("t + hour", "s(t) + s(hour, period=24)")]
    calls = (lambda fit=fit: fit.update(new).predictive(new).interval() for fit in fits)
    plain, curved = in_turns(*calls, rounds=3)
    return [duration(plain), duration(curved), f"{curved / plain:.0f}×", verdict(curved / plain, 8)]


def run(scale):
    header = ["with lines", "with two curves", "ratio", "target"]
    print_table("Update and predict 48 rows", header, [beside_curves()])
    X, y = regression(STEPS, 20)
    try:
        from bayesianbandits import NormalRegressor
    except ImportError:
        peer = []
    else:
        peer = [(their_step, NormalRegressor(alpha=1, beta=1).fit(X, y))]
    rows = []
    for name, options in {
        "`Normal`, known noise": {"prior": bl.Normal(0, 1), "noise": 1, "intercept": False},
        "`Flat`": {},
        "`Shrink`": {"prior": bl.Shrink()},
    }.items():
        fit = bl.fit(X, y, **options)
        ours, interval, *timed = per_step([(update_and_draw, fit), (predict, fit), *peer], X, y)
        lead = target = ""
        if peer and options:  # the first is the model that bayesianbandits fits
            theirs, wanted = timed[0], 8 if "noise" in options else 2
            lead = f"{theirs * 1e6:.0f} µs, {theirs / ours:.1f}×"
            target = f"≥ {wanted}×: {'met' if theirs >= wanted * ours else '**missed**'}"
        rows.append([name, f"{ours * 1e6:.0f} µs", lead, target, f"{interval * 1e6:.0f} µs"])
    header = ["prior", "update and draw", "bayesianbandits", "target", "prediction interval"]
    print_table("One row of 20 columns", header, rows)
    if not peer:
        print("\nInstall bayesianbandits to compare with it.")

"""What a release offers and answers. To record a new release: python tests/released/record.py NAME

A record that exists is never rewritten, since it stands for the programs and files that users
already have. For the same reason the models below must not change; add new ones.
"""

import inspect
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from typer.main import get_command

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import bayeslin as bl
from bayeslin._cli.commands import app
from fixtures.make import FOLDS, FORMULA, TABLE, X

FOLDER = Path(__file__).resolve().parent
Y = TABLE["y"].to_numpy()
LINE = "y ~ a + b + g"
WIDE = np.sin(np.outer(np.arange(1, 9), np.arange(1, 13)) ** 1.5)
SPARSE = scipy.sparse.csr_array(
    (wave := np.sin(np.outer(np.arange(1, 41), np.arange(1, 301)) ** 1.5)) * (wave > 0.99)
)

# Twelve units, seen in ten periods. The hash of a row's number stands in for random noise.
row = np.arange(120)
unit, period = row // 10, row % 10
noise = np.sin(row**2.0) + np.sin(3.0 * row**2 + 1)
x = 2 + np.cos(7.0 * row**2)
PANEL = pd.DataFrame(
    {
        "y": 5 + x + np.sin(unit**2.0) * (2 + x / 2) + np.sin(period * 0.7) + 0.5 * noise,
        "x": x,
        "unit": [f"u{number:02}" for number in unit],
        "id": unit,
        "region": unit // 3,
        "t": period,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(31 * period, "D"),
        "treated": (unit % 2 == 0) & (period > 4),
        "kind": np.resize(["a", "b", "c"], 120),
        "w": 1.5 + np.cos(5.0 * row),
    }
)
LATER = PANEL.assign(t=PANEL["t"] + 10)
SLOPES = "y ~ x + (1 + x | unit)"

# Name → verb, its data, its options.
MODELS = {
    "statistics": ("sufficient_stats", (FORMULA, TABLE), {"counts": "c"}),
    "mle": ("mle", (FORMULA, TABLE), {}),
    "mle-dependent": ("mle", ("y ~ a + I(2*a) + g", TABLE), {}),
    "map-normal": ("map_estimate", (LINE, TABLE), {"prior": bl.Normal(0, 1), "noise": 0.7}),
    "map-laplace": ("map_estimate", (X, Y), {"prior": bl.Laplace(0, 0.1), "noise": 0.7}),
    "ridge": ("ridge", (LINE, TABLE), {"penalty": 2, "standardize": True}),
    "ridge-cv": ("ridge", (X, Y), {"folds": FOLDS, "standardize": True}),
    "lasso": ("lasso", (LINE, TABLE), {"penalty": 1}),
    "elastic-net-cv": ("lasso", (X, Y), {"l1_ratio": 0.5, "standardize": True}),
    "flat": ("fit", (FORMULA, TABLE), {}),
    "flat-weighted": ("fit", (LINE, TABLE), {"counts": "c", "weights": "b"}),
    "flat-known-noise": ("fit", (X, Y), {"noise": 0.7, "intercept": False}),
    "flat-on-noise": ("fit", (X, Y), {"noise": bl.Flat()}),
    "flat-dependent": ("fit", ("y ~ a + I(2*a) + g", TABLE), {}),
    "flat-logged": ("fit", ("log(y) ~ center(a) * C(g, Sum) + cr(c, df=3)", TABLE), {}),
    "normal": ("fit", (LINE, TABLE), {"prior": {"g": bl.Normal(0, 2)}}),
    "normal-known-noise": ("fit", (X, Y), {"prior": bl.Normal(0, 1), "noise": 0.7}),
    "normal-joint": (
        "fit",
        (X, Y),
        {
            "prior": {("x0", "Intercept"): bl.Normal([0, 1], cov=[[4, 1], [1, 9]])},
            "noise": bl.HalfCauchy(1),
        },
    ),
    "shrink": ("fit", (FORMULA, TABLE), {"prior": bl.Shrink()}),
    "shrink-known-noise": ("fit", (X, Y), {"prior": bl.Shrink(), "noise": 0.7}),
    "shrink-by-default": ("fit", (WIDE, Y[:8]), {}),
    "shrink-sampled": ("fit", (X, Y), {"prior": bl.Shrink(), "noise": bl.HalfNormal(2)}),
    "laplace": ("fit", (X, Y), {"prior": bl.Laplace(0, 1)}),
    "bayesian-lasso": ("fit", (X, Y), {"prior": bl.BayesianLasso()}),
    "horseshoe": ("fit", (LINE, TABLE), {"prior": {"g": bl.Horseshoe(), "a": bl.Normal(0, 1)}}),
    "spread": ("fit", (LINE, TABLE), {"noise": bl.Gaussian("~ a"), "prior": bl.Shrink()}),
    "spread-of-arrays": ("fit", (X, Y), {"noise": bl.Gaussian("~ x0")}),
    "student-t": ("fit", (LINE, TABLE), {"noise": bl.StudentT(4), "prior": bl.Normal(0, 3)}),
    "student-t-learnt": ("fit", (LINE, TABLE), {"noise": bl.StudentT(spread="~ scale(b)")}),
    # These need format 2.
    "grouped-statistics": ("sufficient_stats", ("y ~ x + (1 | unit)", PANEL), {}),
    "intercepts": ("fit", ("y ~ x + kind + (1 | unit)", PANEL), {}),
    "intercepts-weighted": ("fit", ("y ~ x + (1 | id)", PANEL), {"weights": "w", "noise": 0.7}),
    "slopes": ("fit", (SLOPES, PANEL), {}),
    "nested": ("fit", ("y ~ x + (1 | region/unit)", PANEL), {"prior": bl.Shrink()}),
    "crossed": ("fit", ("y ~ x + (1 | unit) + (1 | t)", PANEL), {}),
    "absorbed": ("fit", ("y ~ x + treated | unit + t", PANEL), {}),
    "absorbed-mle": ("mle", ("y ~ x + treated | unit", PANEL), {}),
    "slopes-ml": ("mle", (SLOPES, PANEL), {}),
    "slopes-reml": ("mle", (SLOPES, PANEL), {"reml": True}),
    "robust": ("fit", ("y ~ x + kind", PANEL), {"noise": bl.Sandwich()}),
    "robust-weighted": ("fit", ("y ~ x", PANEL), {"noise": bl.Sandwich(), "weights": "w"}),
    "clustered": ("fit", ("y ~ x + treated | unit + t", PANEL), {"noise": bl.Sandwich("unit")}),
    "clustered-hc1": ("mle", ("y ~ x | unit", PANEL), {"noise": bl.Sandwich("unit", kind="HC1")}),
    "clustered-mle": ("mle", ("y ~ x + kind", PANEL), {"noise": bl.Sandwich("unit")}),
    "two-clusterings": ("fit", ("y ~ x", PANEL), {"noise": bl.Sandwich(["unit", "t"])}),
    "series": ("fit", ("y ~ x", PANEL[:10]), {"noise": bl.AR1("t")}),
    "series-by-unit": ("fit", ("y ~ x + (1 | unit)", PANEL), {"noise": bl.AR1("t", by="unit")}),
    "series-absorbed": ("fit", ("y ~ x | unit", PANEL), {"noise": bl.AR1(by="unit")}),
    "curve": ("fit", ("y ~ s(a) + b", TABLE), {}),
    "curves-by-level": ("fit", ("y ~ s(x, k=6, by=kind) + s(t, period=10)", PANEL), {}),
    "curve-beside-groups": ("fit", ("y ~ s(t, k=8) + x + (1 | unit)", PANEL), {}),
    "spike-and-slab": ("fit", (X, Y), {"prior": bl.SpikeAndSlab()}),
    "shrink-in-own-units": ("fit", (X, Y), {"prior": bl.Shrink(standardize=False)}),
    "sparse": ("fit", (SPARSE, Y), {}),
    "sparse-ridge": ("ridge", (SPARSE, Y), {"penalty": 1}),
    "functions": ("fit", ("y ~ offset(w) + rbf(x, 3) + ns(t, df=2) + sin(pi * w)", PANEL), {}),
    "dates": ("mle", ("y ~ factor(region) + month(day) + I(day >= '2024-06-01')", PANEL), {}),
    "yes-no-interaction": ("fit", ("y ~ treated:x", PANEL), {}),
    "responses": ("fit", ("cbind(y, log(w)) ~ x + kind", PANEL), {}),
}
SAMPLED = {"shrink-sampled", "laplace", "bayesian-lasso", "horseshoe", "spike-and-slab"}


def fitted(name):
    verb, data, options = MODELS[name]
    return getattr(bl, verb)(*data, **options, **({"draws": 150} if name in SAMPLED else {}))


def answers(name, model):
    """Everything numeric that a model says, by name."""
    _, (first, second), options = MODELS[name]
    rows = (second,) if isinstance(first, str) else (first, second)
    new, noise = rows[0][:3], options.get("noise")
    if isinstance(model, bl.Responses):
        found = {"coef": model.coef, "predict": model.predict(new)}
        return found | {f"table.{column}": values for column, values in model.table().items()}
    found = {"n": model.n, "n_dropped": model.n_dropped}
    if isinstance(model, bl.SufficientStats):
        return found | {"coef": bl.mle(model + model).coef}
    found |= {"coef": model.coef, "noise_sd": model.noise_sd, "predict": model.predict(new)}
    found |= {f"table.{column}": values for column, values in model.table().items()}
    if isinstance(noise, bl.Gaussian | bl.StudentT | bl.AR1):
        found["noise_table"] = model.noise_table()
    if isinstance(noise, bl.AR1):
        later = LATER[: len(rows[0])]
        found["forecast"] = model.predictive(later[:3]).interval()
        found["update"] = model.update(later).coef
    elif name not in SAMPLED and not isinstance(noise, bl.Gaussian | bl.StudentT | bl.Sandwich):
        found["update"] = model.update(*rows, discount=0.5).coef
    if isinstance(first, str) and "(1" in first:
        found["group_table"] = model.group_table()
    if isinstance(model, bl.Estimate):
        return found | {"penalty": model.penalty, "cv": model.cv and model.cv.error}
    predictive = model.predictive(new)
    slope = model.names[:2][-1]
    return found | {
        "cov": model.cov,
        "log_evidence": model.log_evidence,
        "contrast": model.contrast(f"1 - {slope}").interval(0.8),
        "predictive.sd": predictive.sd,
        "predictive.interval": predictive.interval(),
        "predictive.logpdf": predictive.logpdf(3.0),
        "expected.cdf": model.predictive(new, include_noise=False).cdf(2.5),
        "loo": bl.loo(model, *rows).logpdf,
    }


def _parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Public name → its parameters, or None where it is not called by users."""
    from bayeslin import sklearn

    found = {}
    for prefix, module in ("", bl), ("plot.", bl.plot), ("sklearn.", sklearn):
        for name in module.__all__:
            value = getattr(module, name)
            is_result = hasattr(value, "_summary") and not hasattr(value, "_to_json")
            is_made = name in ("SufficientStats", "CrossValidation") or name.startswith("Bayeslin")
            is_called = callable(value) and not is_result and not is_made
            found[prefix + name] = _parameters(value) if is_called else None
            if not inspect.isclass(value):
                continue
            for owner in value.__mro__[::-1]:
                if owner.__module__.startswith("bayeslin"):
                    for member in [*getattr(owner, "__annotations__", ()), *vars(owner)]:
                        if not member.startswith("_"):
                            method = getattr(value, member, None)
                            own = _parameters(method) if inspect.isfunction(method) else None
                            found[f"{prefix}{name}.{member}"] = own
    return found


def commands():
    """Command → flag or argument → whether it is required, repeats, is a switch; its default."""
    return {
        name: {
            flag: [p.required, p.multiple or p.nargs < 0, getattr(p, "is_flag", False), p.default]
            for p in command.params
            for flag in p.opts
        }
        for name, command in get_command(app).commands.items()
    }


def main(release):
    (folder := FOLDER / release).mkdir()
    interface = {"signatures": signatures(), "commands": commands()}
    lines = (
        f'"{part}": {{\n'
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for part, entries in interface.items()
    )
    (folder / "interface.json").write_text("{" + ",\n".join(lines) + "}\n")
    recorded = {}
    for name in MODELS:
        (model := fitted(name)).save(folder / f"{name}.npz")
        recorded[f"{name}/names"] = np.array(model.names)
        for question, value in answers(name, model).items():
            recorded[f"{name}/{question}"] = np.asarray(value, float)
    np.savez_compressed(folder / "answers.npz", **recorded)


if __name__ == "__main__":
    main(sys.argv[1])

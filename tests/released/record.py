"""What a release offers and answers. To record a new release: python tests/released/record.py NAME

A record that exists is never rewritten, since it stands for the programs and files that users
already have. For the same reason the models below must not change; add new ones.
"""

import inspect
import json
import sys
from pathlib import Path

import numpy as np
from typer.main import get_command

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import bayeslin as bl
from bayeslin._cli.commands import app
from fixtures.make import FOLDS, FORMULA, TABLE, X

FOLDER = Path(__file__).resolve().parent
Y = TABLE["y"].to_numpy()
LINE = "y ~ a + b + g"
WIDE = np.sin(np.outer(np.arange(1, 9), np.arange(1, 13)) ** 1.5)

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
}
SAMPLED = {"shrink-sampled", "laplace", "bayesian-lasso", "horseshoe"}


def fitted(name):
    verb, data, options = MODELS[name]
    return getattr(bl, verb)(*data, **options, **({"draws": 150} if name in SAMPLED else {}))


def answers(name, model):
    """Everything numeric that a model says, by name."""
    first, second = MODELS[name][1]
    rows = (second,) if isinstance(first, str) else (first, second)
    new = rows[0][:3]
    found = {"n": model.n, "n_dropped": model.n_dropped}
    if isinstance(model, bl.SufficientStats):
        return found | {"coef": bl.mle(model + model).coef}
    found |= {"coef": model.coef, "noise_sd": model.noise_sd, "predict": model.predict(new)}
    found |= {f"table.{column}": values for column, values in model.table().items()}
    if not isinstance(MODELS[name][2].get("noise"), bl.Gaussian | bl.StudentT):
        if name not in SAMPLED:
            found["update"] = model.update(*rows, discount=0.5).coef
    else:
        found["noise_table"] = model.noise_table()
    if isinstance(model, bl.Estimate):
        return found | {"penalty": model.penalty, "cv": model.cv and model.cv.error}
    predictive = model.predictive(new)
    return found | {
        "cov": model.cov,
        "log_evidence": model.log_evidence,
        "contrast": model.contrast(f"1 - {model.names[1]}").interval(0.8),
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

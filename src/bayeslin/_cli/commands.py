"""The commands. Each imports what it needs when it runs, so that --help is quick."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

import bayeslin as bl
from bayeslin._base import formats
from bayeslin._base.atomic import transaction
from bayeslin._base.errors import BayeslinError, holding_warnings, listing, warn
from bayeslin._cli import options
from bayeslin._cli.reading import reads_files
from bayeslin._data.files import Files

app = Typer(
    help="Linear regression with error bars you can trust.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


class Method(StrEnum):
    bayes = "bayes"
    mle = "mle"
    map = "map"
    ridge = "ridge"
    lasso = "lasso"


_NOISE = ["noise", "spread", "time", "by"]
# Each method's verb, and the options that mean something to it.
_METHODS = {
    Method.bayes: ("fit", [*_NOISE, "cluster", "prior", "draws", "chains", "seed", "mend"]),
    Method.mle: ("mle", [*_NOISE, "cluster", "reml"]),
    Method.map: ("map_estimate", [*_NOISE, "prior"]),
    Method.ridge: ("ridge", [*_NOISE, "penalty", "standardize", "folds", "seed"]),
    Method.lasso: ("lasso", [*_NOISE, "penalty", "standardize", "folds", "seed", "l1_ratio"]),
}


def _load(path: Path) -> Any:
    model = bl.load(path)
    if isinstance(model, bl.SufficientStats):
        raise BayeslinError(
            f"{path} holds statistics, not a model. Fit them with bl.fit(bl.load(path))."
        )
    if isinstance(model, Mapping):
        raise BayeslinError(
            f"{path} holds the fits of {listing(model)}, and a command takes one. In Python, save "
            f"one alone: bl.load(path)[{next(iter(model))!r}].save(other_path)."
        )
    return model


def _check_one_response(*formulas: str) -> None:
    from bayeslin._design.formula.responses import own_formulas

    for by_response in filter(None, map(own_formulas, formulas)):
        raise BayeslinError(
            f"A command takes one response. Run it for each of {listing(by_response.values(), 3)}, "
            "or fit them in one pass with bl.fit() in Python."
        )


def _finish(model: Any, level: float, as_json: bool, output: Path | None = None) -> None:
    from bayeslin._cli.printing import render

    text = render(model, level, as_json)
    if output is not None:
        model.save(output)
    print(text)


def _check_output(output: Path | None, files: Files | None, model: Path | None = None) -> None:
    if output is not None and output.exists():
        for path in [*map(Path, files._paths if files else []), *([model] if model else [])]:
            if path.exists() and output.samefile(path):
                raise BayeslinError(
                    f"The output would replace the input {path}. Choose another name."
                )


@app.command()
@reads_files
def fit(
    formula: options.Formula,
    files: Files,
    method: Annotated[Method, Option(help="A posterior, or a point estimate.")] = Method.bayes,
    prior: options.Prior = None,
    noise: options.Noise = None,
    spread: options.Spread = None,
    cluster: options.Cluster = None,
    time: options.Time = None,
    by: options.Series = None,
    draws: options.Draws = None,
    chains: options.Chains = None,
    seed: options.Seed = None,
    penalty: options.Penalty = None,
    folds: options.Folds = None,
    l1_ratio: options.L1Ratio = None,
    standardize: options.Standardize = False,
    reml: options.Reml = False,
    mend: options.Mend = False,
    counts: options.Counts = None,
    weights: options.Weights = None,
    level: options.Level = 0.95,
    json: options.Json = False,
    output: options.SavedModel = None,
) -> None:
    """Fit a formula to data, and print the coefficients."""
    from bayeslin._cli.settings import number_or_word, parse_noise, parse_priors

    _check_one_response(formula)
    verb, allowed = _METHODS[method]
    given: dict[str, Any] = {"prior": parse_priors(prior or []), "spread": spread}
    given |= {"draws": draws, "chains": chains, "seed": seed, "l1_ratio": l1_ratio}
    given |= {"penalty": number_or_word(penalty, float), "folds": number_or_word(folds, int)}
    given |= {"standardize": standardize or None, "reml": reml or None, "cluster": cluster or None}
    given |= {"noise": noise or None, "time": time, "by": by, "mend": mend or None}
    given = {name: value for name, value in given.items() if value is not None}
    for name in sorted(given.keys() - allowed):
        takers = " or ".join(other for other, (_, names) in _METHODS.items() if name in names)
        raise BayeslinError(f"--{name.replace('_', '-')} is for --method {takers}, not {method}.")
    parts = {name: given.pop(name, None) for name in ("spread", "cluster", "time", "by")}
    if (noise_model := parse_noise(noise, **parts)) is not None:  # the verbs take all as one
        given["noise"] = noise_model
    _check_output(output, files)
    formats.MODEL.check(output)
    if given.pop("mend", False):
        with holding_warnings() as held:
            model = bl.fit(formula, files, counts=counts, weights=weights, **given)
        # What the first fit says of its own faults is out of date once they are mended.
        for message in (message for message in held if message not in model._warnings):
            warn(message)
        model = bl.mend(model, files)
    else:
        model = getattr(bl, verb)(formula, files, counts=counts, weights=weights, **given)
    _finish(model, level, json, output)


@app.command()
@reads_files
def predict(
    model: options.Model,
    files: Files,
    level: options.Level = 0.95,
    weights: options.Weights = None,
    groups: options.Groups = "known",
    output: options.Predictions = None,
) -> None:
    """Write each row with its prediction, sd, lower and upper."""
    from bayeslin._cli.predicting import write_predictions

    _check_output(output, None, model)  # the data may be replaced: every column is kept
    formats.PREDICTIONS.check(output)
    write_predictions(_load(model), files, level, weights, groups, output)


@app.command()
@reads_files
def update(
    model: options.Model,
    files: Files,
    discount: options.Discount = 1.0,
    counts: options.Counts = None,
    weights: options.Weights = None,
    level: options.Level = 0.95,
    json: options.Json = False,
    output: options.SavedModel = None,
) -> None:
    """Add rows to a saved model. Only -o saves the result."""
    _check_output(output, files)
    formats.MODEL.check(output)
    with transaction() as current:
        if output is not None:  # before the model is read, so that no update is lost
            current.take_turn(output)
        updated = _load(model).update(files, discount=discount, counts=counts, weights=weights)
        _finish(updated, level, json, output)


@app.command()
def show(model: options.Model, level: options.Level = 0.95, json: options.Json = False) -> None:
    """Print a saved model."""
    _finish(_load(model), level, json)


@app.command()
@reads_files
def compare(
    files: Files,
    formula: options.Formulas,
    prior: options.Prior = None,
    noise: options.Noise = None,
    spread: options.Spread = None,
    cluster: options.Cluster = None,
    time: options.Time = None,
    by: options.Series = None,
    counts: options.Counts = None,
    weights: options.Weights = None,
    json: options.Json = False,
) -> None:
    """Fit several formulas, and rank them by leave-one-out."""
    from bayeslin._cli.answering import render_comparison
    from bayeslin._cli.settings import parse_noise, parse_priors
    from bayeslin._fit.binding import priors_for
    from bayeslin._noise.parts import checked_noise

    _check_one_response(*formula)
    priors = parse_priors(prior or [])
    noise_model = parse_noise(noise, spread, cluster, time, by)
    fits = {}
    used = {"*"}
    for text in formula:
        rows: dict[str, Any] = {"model": text, "data": files, "counts": counts, "weights": weights}
        its_priors = {}
        if priors:
            stats = bl.sufficient_stats(**rows)
            its_priors = priors_for(priors, stats._design)
            if checked_noise(noise_model).is_plain:
                rows = {"model": stats}
        used |= set(its_priors)
        fits[text] = bl.fit(**rows, prior=its_priors or None, noise=noise_model)
    if unused := set(priors or ()) - used:
        raise BayeslinError(f"--prior names {listing(sorted(unused))}, which no formula has.")
    print(render_comparison(bl.compare(fits, files), json))


@app.command()
@reads_files
def check(
    model: options.Model, files: Files, level: options.Level = 0.9, json: options.Json = False
) -> None:
    """Look for what is wrong with a model, in the data that it was fitted to."""
    from bayeslin._cli.answering import render_check

    print(render_check(bl.check(_load(model), files, level=level), json))


@app.command()
@reads_files
def means(
    model: options.Model,
    files: Files,
    of: options.Columns = None,
    at: options.At = None,
    original_scale: options.Original = False,
    pairs: options.Pairs = False,
    simultaneous: options.Together = False,
    counts: options.Counts = None,
    level: options.Level = 0.95,
    json: options.Json = False,
) -> None:
    """Print the average prediction, with a column set to each of its levels."""
    from bayeslin._cli.answering import parse_at, render_effects

    result = bl.means(
        _load(model), files, of, parse_at(at or []), counts=counts, original_scale=original_scale
    )
    print(render_effects(result.pairs() if pairs else result, level, simultaneous, json))


@app.command()
@reads_files
def effects(
    model: options.Model,
    files: Files,
    of: options.Column,
    by: options.Segments = None,
    at: options.At = None,
    relative: options.Relative = False,
    original_scale: options.Original = False,
    pairs: options.Pairs = False,
    simultaneous: options.Together = False,
    counts: options.Counts = None,
    level: options.Level = 0.95,
    json: options.Json = False,
) -> None:
    """Print a column's average slope, or each of its levels against the baseline."""
    from bayeslin._cli.answering import parse_at, render_effects

    result = bl.effects(
        _load(model),
        files,
        of,
        by,
        relative,
        at=parse_at(at or []),
        counts=counts,
        original_scale=original_scale,
    )
    print(render_effects(result.pairs() if pairs else result, level, simultaneous, json))


# An expression may start with a minus, and then its letters must not be read as -h.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def contrast(
    model: options.Model,
    expression: options.Expressions,
    test: options.Test = False,
    simultaneous: options.Together = False,
    level: options.Level = 0.95,
    json: options.Json = False,
) -> None:
    """Print any arithmetic of a model's coefficients and sds, or test some contrasts."""
    from bayeslin._cli.answering import render_effects, render_test

    fit = _load(model)
    if test:
        print(render_test(fit.test(expression), json))
    else:
        print(render_effects(fit.contrast(expression), level, simultaneous, json))


@app.command()
@reads_files
def report(
    model: options.Model, files: Files, output: options.Page, focus: options.Focus = None
) -> None:
    """Write one HTML page on a model and the data that it was fitted to."""
    _check_output(output, files, model)
    formats.PAGE.check(output)
    bl.report(_load(model), files, output, focus=focus)

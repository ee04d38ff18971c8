"""The recorded answers and defaults that were wrong. Each is an entry of CHANGELOG.md.

The right values are tested beside the code that gives them.
"""

from dataclasses import dataclass

EVERYTHING = "*"  # it is another model, with other coefficients


@dataclass(frozen=True)
class Correction:
    heading: str  # the bold words that open its entry in the changelog
    answers: dict[str, str]  # recorded model → its questions that change, with spaces between
    on_loading: bool = True  # False if a saved file keeps its answers, and only a new fit changes


ALL = [
    Correction("Yes/no columns are coded", {"yes-no-interaction": EVERYTHING}, on_loading=False),
    Correction(
        "A discount leaves the noise sd right",
        dict.fromkeys(
            ["normal", "normal-joint", "shrink", "shrink-in-own-units", "slopes-ml", "slopes-reml"],
            "update",
        ),
    ),
    Correction("Wide rows that are repeated", {"shrink-by-default": "update"}),
    Correction(
        "A new row has the average weight",
        dict.fromkeys(
            ["flat-weighted", "intercepts-weighted"],
            "predictive.sd predictive.interval predictive.logpdf",
        ),
    ),
    Correction(
        "Beside `Sandwich`, weights say nothing of a row's noise",
        {"robust-weighted": "noise_sd predictive.sd predictive.interval predictive.logpdf loo"},
    ),
    Correction(
        "A spread and heavy tails are integrated",
        dict.fromkeys(
            ["spread", "spread-of-arrays", "student-t", "student-t-learnt"],
            "coef cov noise_sd noise_table table.mean table.sd table.lower table.upper "
            "table.prob_positive predictive.sd predictive.interval predictive.logpdf expected.cdf "
            "loo log_evidence",
        ),
        on_loading=False,
    ),
]

# (function, parameter) → the text of today's default.
DEFAULTS = {("Posterior.predictive", "weights"): "None", ("Estimate.predictive", "weights"): "None"}


def on_fitting(path, corrections=ALL):
    return {question for c in corrections for question in c.answers.get(path.stem, "").split()}


def on_loading(path):
    return on_fitting(path, [c for c in ALL if c.on_loading])


def with_todays_default(function, parameter):
    name, kind, default = parameter
    return [name, kind, DEFAULTS.get((function, name), default)]

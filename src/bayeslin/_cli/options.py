"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Formula = Annotated[str, Argument(metavar="FORMULA", help="Such as 'y ~ x + log(z) + group'.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Level = Annotated[float, Option(metavar="P", help="The probability inside each interval.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of the table.")]
SavedModel = Annotated[
    Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
]
Counts = Annotated[
    str | None, Option(metavar="COLUMN", help="A row stands for this many observations.")
]
Weights = Annotated[
    str | None, Option(metavar="COLUMN", help="A row's noise variance is divided by this.")
]
Prior = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]PRIOR",
        help="flat, shrink, horseshoe, bayesian-lasso, 'normal(MEAN, SD)' or 'laplace(MEAN, "
        "SCALE)', for all slopes or for one name. Repeatable.",
    ),
]
NoiseSd = Annotated[
    str | None,
    Option(
        metavar="SD|MODEL",
        help="A known sd; a prior on it: 'halfnormal(S)', 'halfcauchy(S)', flat; or heavy tails: "
        "student-t, 'student-t(DF)'.",
    ),
]
Spread = Annotated[
    str | None,
    Option(metavar="FORMULA", help="Let log sd depend on these terms, as in '~ log(x)'."),
]

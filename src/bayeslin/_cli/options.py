"""The commands' arguments and options."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _option(metavar: str, help_: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=help_)


def _at_home(path: Path | None) -> Path | None:
    """No shell on Windows expands ~."""
    return path and Path(os.path.expanduser(path))


def _output(metavar: str, help_: str) -> Any:
    return Option("--output", "-o", metavar=metavar, help=help_, callback=_at_home)


_PRIOR = (
    "Such as flat, shrink, horseshoe, spike-and-slab, bayesian-lasso, 'normal(MEAN, SD)' or "
    "'laplace(MEAN, SCALE)', for all slopes or for one name. Flat and normal take bounds, as in "
    "'price=flat(upper=0)'. Repeatable."
)
_NOISE = (
    "A known sd; a prior on it: 'halfnormal(S)', 'halfcauchy(S)', flat; or a noise model, such as "
    "student-t, 'student-t(DF)', robust, 'robust(HC1)', ar1, 'ar1(nugget=true)', unstructured, "
    "censored or 'censored(lower=0, upper=COLUMN)'. Repeatable."
)
_CLUSTER = "Rows that share this label may depend on each other. Give two for two-way clusters."
Text = str | None
Whole = int | None

Formula = Annotated[str, Argument(metavar="FORMULA", help="Such as 'y ~ x + log(z) + group'.")]
Formulas = Annotated[list[str], _option("FORMULA", "One for each model.", "--formula", "-f")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.", callback=_at_home)]
Level = Annotated[float, _option("P", "The probability inside each interval.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of the table.")]
SavedModel = Annotated[Path | None, _output("MODEL", "Save the model here.")]
Predictions = Annotated[Path | None, _output("OUT", "A CSV or .parquet file. Default: print CSV.")]
Page = Annotated[Path, _output("HTML", "The file to write.")]
Counts = Annotated[Text, _option("COLUMN", "A row stands for this many observations.")]
Weights = Annotated[Text, _option("COLUMN", "A row's noise variance is divided by this.")]
Prior = Annotated[list[str] | None, _option("[NAME=]PRIOR", _PRIOR)]
Noise = Annotated[list[str] | None, _option("SD|MODEL", _NOISE)]
Time = Annotated[Text, _option("COLUMN", "Each row's time or visit. [default: the rows' order]")]
Series = Annotated[Text, _option("COLUMN", "The series or subject that each row belongs to.")]
Cluster = Annotated[list[str] | None, _option("COLUMN[,COLUMN]", _CLUSTER)]
Spread = Annotated[Text, _option("FORMULA", "Let log sd depend on these terms, as in '~ log(x)'.")]
Draws = Annotated[Whole, _option("N", "For each chain, if the prior is sampled. [default: 1000]")]
Chains = Annotated[Whole, _option("N", "Chains. [default: 4]")]
Seed = Annotated[Whole, _option("N", "For sampling and folds. [default: 0]")]
Penalty = Annotated[Text, _option("L|cv", "For ridge and lasso. [default: cv]")]
Folds = Annotated[Text, _option("N|COLUMN", "For --penalty cv. [default: 10]")]
L1Ratio = Annotated[float | None, _option("A", "Below 1, the lasso is an elastic net.")]
Standardize = Annotated[bool, Option("--standardize", help="Penalise columns at unit sd.")]
Discount = Annotated[float, _option("R", "Multiply the old rows' counts by this.")]
Mend = Annotated[bool, Option("--mend", help="Add the groups and the noise that the rows need.")]
Reml = Annotated[bool, Option("--reml", help="For mle: estimate the groups' sds by REML.")]
Column = Annotated[str, _option("COLUMN", "The column to ask about.", "--of")]
Columns = Annotated[
    list[str] | None, _option("COLUMN", "Set it to each level. Repeatable.", "--of")
]
At = Annotated[list[str] | None, _option("COLUMN=V[,V]", "Set it to these values. Repeatable.")]
Segments = Annotated[Text, _option("COLUMN", "One answer for each of its levels.")]
Relative = Annotated[bool, Option("--relative", help="As a fraction of the baseline's mean.")]
Pairs = Annotated[bool, Option("--pairs", help="Give the differences between the answers.")]
Together = Annotated[bool, Option("--simultaneous", help="Intervals that all hold together.")]
Original = Annotated[bool, Option("--original-scale", help="Undo the response's logarithm.")]
Expressions = Annotated[list[str], Argument(metavar="EXPRESSION...", help="Such as 'a - 2*b'.")]
Test = Annotated[bool, Option("--test", help="Test whether they are all zero.")]
Focus = Annotated[list[str] | None, _option("COLUMN", "Lead with this column. Repeatable.")]
Groups = Annotated[str, _option("known|new|none", "Each level's own effect, a fresh one, or none.")]

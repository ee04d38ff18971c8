"""The `predict` command: stream rows in, and write them out with their predictions."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from bayeslin._base.atomic import replacing
from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, tails
from bayeslin._cli.writing import csv_header, csv_rows
from bayeslin._data.files import Files
from bayeslin._data.table import folded
from bayeslin._design.logarithm import Logarithm
from bayeslin._engines.joint import JointPosterior
from bayeslin._results.distribution import Distribution
from bayeslin._results.estimate import Estimate
from bayeslin._results.original_scale import OriginalScale, expected_values
from bayeslin._results.posterior import Posterior
from bayeslin._results.predictions import Predictions
from bayeslin._results.targets import Gaps, Targets


def _columns(
    model: Estimate | Posterior, joint: JointPosterior | None, level: float, targets: Targets
) -> dict[str, Array]:
    logarithm = Logarithm.of(model._stats._design)
    mean = targets.mean(model._model.solved)
    sd = lower = upper = np.full(targets.n, np.nan)
    median = mean
    if joint is not None:  # the gaps are reported once, for all the rows
        predictive = Distribution(joint, Parts.of([replace(targets, gaps=Gaps())]))
        sd = predictive.sd
        lower, upper = predictive.interval(level).T
        median = predictive.median if logarithm else mean
    columns = {"prediction": mean, "sd": sd, "lower": lower, "upper": upper}
    if logarithm:
        logs = {"median": median, "lower": lower, "upper": upper}
        columns |= {
            f"{logarithm.column}_{name}": logarithm.undo(values) for name, values in logs.items()
        }
        columns[f"{logarithm.column}_mean"] = (
            targets.spread_out(expected_values(model._model, logarithm, targets))
            if joint is None
            else OriginalScale(predictive, logarithm, model._model).mean
        )
    return columns


def _aligned(table: Any, names: list[str]) -> Any:
    """A later file's columns in the first file's order."""
    present = [folded(name) for name in table.column_names]
    wanted = [folded(name) for name in names]
    if present != wanted:
        if sorted(present) != sorted(wanted) or len(set(present)) < len(present):
            raise BayeslinError(
                f"The files have different columns: {listing(names)} against "
                f"{listing(table.column_names)}. Predict them one at a time."
            )
        table = table.select([present.index(name) for name in wanted])
    return table.rename_columns(names)


def write_predictions(
    model: Estimate | Posterior,
    files: Files,
    level: float,
    weights: str | None,
    groups: str,
    output: Path | None,
) -> None:
    suffix = "" if output is None else output.suffix.lower()
    tails(level)
    predictions = Predictions.of(
        model._model, files, noise=True, weights=weights, groups=groups, everything=True
    )
    assert predictions.rows.source is not None
    names = predictions.rows.source.tables[0].names
    columns = partial(_columns, model, model._joint, level)
    is_parquet = suffix in (".parquet", ".pq")

    def extended(targets: Targets) -> tuple[Any, bytes, Gaps]:
        table = _aligned(targets.original, names)
        gaps = targets.gaps
        for name, values in columns(targets).items():
            while name in table.column_names:
                name += "_"
            table = table.append_column(name, pa.array(values, from_pandas=True))
        if is_parquet:
            return table, b"", gaps
        return table.schema.empty_table(), csv_rows(table), gaps

    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as file:
        gaps = _write(predictions.targets.map(extended), file, is_parquet)
        file.flush()
    if taken := [name for name in ("prediction", "sd", "lower", "upper") if name in names]:
        warn(f"The input already has {listing(taken)}, so the new columns' names end in _.")
    gaps.report()


def _write(parts: Any, file: BinaryIO, is_parquet: bool) -> Gaps:
    total = Gaps()
    writer = None
    try:
        for number, (table, text, gaps) in enumerate(parts):
            total += gaps
            if not is_parquet:
                file.write(text if number else csv_header(table.column_names) + text)
                continue
            from pyarrow.parquet import ParquetWriter

            writer = writer or ParquetWriter(file, table.schema)
            writer.write_table(table.cast(writer.schema))
    except pa.ArrowException as error:
        raise BayeslinError(f"The files' columns differ in type: {error}") from None
    finally:
        if writer is not None:
            writer.close()
    return total

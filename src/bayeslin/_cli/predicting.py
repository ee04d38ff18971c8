"""The `predict` command: stream rows in, and write them out with their predictions."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from bayeslin._base.atomic import replacing
from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Array, tails
from bayeslin._base.wording import listing
from bayeslin._cli.writing import csv_header, csv_rows
from bayeslin._data.files import Files
from bayeslin._data.table import folded
from bayeslin._design.blocks import Block
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._inference.law import Law
from bayeslin._inference.priors import Flat
from bayeslin._models.distribution import evaluate, standard_deviation
from bayeslin._models.estimate import Estimate
from bayeslin._models.original_scale import Logarithm
from bayeslin._models.posterior import Posterior
from bayeslin._models.targets import Gaps, targets_of


def _law_of(model: Estimate | Posterior) -> Law | None:
    """The classical intervals of least squares are those of the flat prior."""
    if isinstance(model, Posterior):
        return model._law
    has_intervals = model.stderr is not None and not np.isnan(model.noise_sd)
    return Posterior._of(model._stats, Flat(), None)._law if has_intervals else None


def _predictions(
    model: Estimate | Posterior, law: Law | None, level: float, block: Block
) -> tuple[dict[str, Array], Gaps]:
    coordinates, theta = model._solution
    targets = targets_of(coordinates, 1, block)
    logarithm, mean = Logarithm.of(model._stats._design), targets.mean(theta)
    probabilities = np.array([*tails(level), 0.5] if logarithm else tails(level))
    figures = np.full((len(targets.query.x), 1 + len(probabilities)), np.nan)
    if law is not None:
        figures[:, 0] = standard_deviation(law, targets.query)
        figures[:, 1:] = evaluate(law, "quantile", targets.query, targets.offset, probabilities)
    sd, lower, upper, *median = targets.spread_out(figures).T
    columns = {"prediction": mean, "sd": sd, "lower": lower, "upper": upper}
    if logarithm:
        logs = {"median": mean if law is None else median[0], "lower": lower, "upper": upper}
        columns |= {
            f"{logarithm.column}_{name}": logarithm.undo(values) for name, values in logs.items()
        }
    return columns, targets.gaps


def _aligned(table: Any, names: list[str]) -> Any:
    """A later file's columns in the first file's order."""
    own, wanted = [folded(name) for name in table.column_names], [folded(name) for name in names]
    if own != wanted:
        if sorted(own) != sorted(wanted) or len(set(own)) < len(own):
            raise BayeslinError(
                f"The files have different columns: {listing(names)} against "
                f"{listing(table.column_names)}. Predict them one at a time."
            )
        table = table.select([own.index(name) for name in wanted])
    return table.rename_columns(names)


def write_predictions(
    model: Estimate | Posterior,
    files: Files,
    level: float,
    weights: str | None,
    output: Path | None,
) -> None:
    suffix = "" if output is None else output.suffix.lower()
    if suffix in (".xlsx", ".xls", ".gz", ".npz", ".tsv"):
        raise BayeslinError(f"Predictions are written as CSV or Parquet, not as {suffix}.")
    rows = open_rows(
        model._stats._design, files, RowMetadata(weights=weights), fitting=False, everything=True
    )
    assert rows.source is not None
    names, predictions = rows.source.names, partial(_predictions, model, _law_of(model), level)
    is_parquet = suffix in (".parquet", ".pq")

    def extended(block: Block) -> tuple[Any, bytes, Gaps]:
        assert block.batch is not None
        table, (added, gaps) = _aligned(block.batch.original, names), predictions(block)
        for name, values in added.items():
            while name in table.column_names:
                name += "_"
            table = table.append_column(name, pa.array(values, from_pandas=True))
        if is_parquet:
            return table, b"", gaps
        return table.schema.empty_table(), csv_rows(table), gaps

    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as file:
        gaps = _write(rows.blocks.map(extended), file, is_parquet)
        file.flush()
    if taken := [name for name in ("prediction", "sd", "lower", "upper") if name in names]:
        warn(f"The input already has {listing(taken)}, so the new columns' names end in _.")
    gaps.report()


def _write(parts: Any, file: BinaryIO, is_parquet: bool) -> Gaps:
    total, writer = Gaps(), None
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

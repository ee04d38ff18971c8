"""Formats that are not read, and the shortest way from each to one that is."""

import os

from bayeslin._base.errors import BayeslinError

_FROM_R = "In R, save the table with write.csv() or arrow::write_parquet()."
_FORMATS = {
    ".dta": ("a Stata file", "pandas.read_stata"),
    ".sav .zsav": ("an SPSS file", "pandas.read_spss"),
    ".sas7bdat .xpt": ("a SAS file", "pandas.read_sas"),
    ".feather .arrow .ipc": ("an Arrow file", "pandas.read_feather"),
    ".json .jsonl .ndjson": ("JSON", "pandas.read_json"),
    ".orc": ("an ORC file", "pandas.read_orc"),
    ".h5 .hdf5": ("an HDF5 file", "pandas.read_hdf"),
    ".pkl .pickle": ("a pickle", "pandas.read_pickle"),
    ".db .sqlite .sqlite3 .duckdb": ("a database", "pandas.read_sql"),
    ".xlsb": ("a binary workbook", "pandas.read_excel"),
    ".rds .rda .rdata": ("an R file", _FROM_R),
    ".zip .xz .7z .tar": ("an archive", "Unpack it first."),
    ".npy .npz": ("a NumPy file or a saved model", "Pass a table of data in its place."),
    ".mat .numbers .wf1 .jmp": ("another program's own file", "Export it as CSV."),
}


def refuse_if_foreign(label: str) -> None:
    """For a file that could not be read as delimited text."""
    for suffixes, (what, way) in _FORMATS.items():
        if os.path.splitext(label)[1].lower() in suffixes.split():
            if way.startswith("pandas"):
                way = f"Export it as CSV or Parquet, or pass the frame from {way}()."
            raise BayeslinError(f"{label} is {what}, which is not read. {way}") from None

"""An output's name must not promise another format, nor cost the user a file of another kind."""

import os
import re
from dataclasses import dataclass

from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError, warn

# Endings that other programs take for a format. Any other, such as .v2 or .bak, promises nothing.
_FORMATS = re.compile(
    r"\.(csv|tsv|tab|psv|txt|md|rst|tex|rtf|pdf|(nd|geo)?json|jsonl|xml|ya?ml|toml|x?html?"
    r"|xl[sta][xmb]?|f?od[stp]|numbers|doc[xm]?|ppt[xm]?|png|jpe?g|gif|svg|tiff?|webp|eps"
    r"|parquet|parq|pq|feather|arrows?|ipc|orc|avro|h5|hdf5?|nc|zarr|mat|np[yz]|pkl|pickle|joblib"
    r"|onnx|pmml|pth?|dta|z?sav|por|sas7bdat|xpt|rds|rda(ta)?|fst|dbf|db|sqlite3?|duckdb|sql"
    r"|mdb|accdb|t?gz|bz2|xz|zstd?|lz4|br|zip|tar|7z|rar|py|ipynb|r)"
)


@dataclass(frozen=True)
class Format:
    what: str  # a sentence without its full stop
    suffixes: tuple[str, ...]  # the first is the usual one
    opening: bytes  # a pattern for the first bytes of such a file

    def check(self, path: PathLike | None, *, strict: bool = True) -> None:
        """Unless `strict`, a misleading name that destroys nothing gets only a warning."""
        if path is None:
            return
        name = os.fsdecode(path)
        stem, suffix = os.path.splitext(name)
        if suffix.lower() in self.suffixes:
            return
        promises = _FORMATS.fullmatch(suffix.lower())
        remedy = f"Use a name such as {os.path.basename(stem)}{self.suffixes[0]}."
        if opening := _opening(name):
            if not re.match(self.opening, opening):
                raise BayeslinError(
                    f"{self.what}, and {name} holds something else, which would be lost. {remedy}"
                )
            if self is MODEL:  # it is updated under the name that it has
                return
        if promises and strict:
            raise BayeslinError(f"{self.what}, not as {suffix}. {remedy}")
        if promises:
            warn(f"{self.what}, so other programs cannot read {name} as {suffix}. {remedy}")


def _opening(name: str) -> bytes:
    try:
        if os.path.isfile(name):  # reading a pipe would wait, or take what is in it
            with open(name, "rb") as file:
                return file.read(1024)
    except OSError:
        pass
    return b""


MODEL = Format("A model is saved in NumPy's .npz format", (".npz",), rb"(?s)PK.{28}metadata\.npy")
PAGE = Format("A report is written as HTML", (".html", ".htm"), rb"(?i)\s*<(!doctype )?html")
PREDICTIONS = Format(
    "Predictions are written as CSV or Parquet", (".csv", ".txt", ".parquet", ".pq"), rb"[^\0]*\Z"
)

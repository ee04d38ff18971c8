"""The DATA... argument and its options, shared by every command that reads rows."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from bayeslin._data.files import Files

_DATA = Annotated[
    list[str],
    Argument(
        metavar="DATA",
        help="CSV, Parquet or xlsx files, a glob, a folder, or - for standard input.",
    ),
]
# Each is an argument of `Files`.
_OPTIONS = {
    "encoding": ("NAME", "The encoding of text files. [default: UTF-8]"),
    "sheet": ("NAME", "The sheet of a workbook."),
    "decimal": (".|,", "The decimal mark, where it is ambiguous."),
    "date_order": ("dmy|mdy|ymd", "The order of day and month, where it is ambiguous."),
    "missing": (
        "WORD",
        "What stands for a missing value, in place of NA and the like. Repeatable.",
    ),
    "scheduler": ("ADDRESS", "Read the files on the workers of this Dask scheduler."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command its parameter `files` from the argument and the options above."""

    @functools.wraps(command)
    def wrapper(files: list[str], **arguments: Any) -> None:
        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(files=Files(files, **given), **arguments)

    declared = inspect.signature(command).parameters.values()
    parameters = [p.replace(annotation=_DATA) if p.name == "files" else p for p in declared]
    for name, (metavar, help_) in _OPTIONS.items():
        kind: Any = list[str] if name == "missing" else str
        annotation: Any = Annotated[kind | None, Option(metavar=metavar, help=help_)]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper

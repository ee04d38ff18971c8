"""A frame whose text stays text in Markdown and LaTeX. pandas would write it as markup."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "²": r"\textsuperscript{2}",
    "†": r"\dag{}",
}


def _latex(text: str) -> str:
    return re.sub(r"^[\[*]", r"{\g<0>}", text.translate(str.maketrans(_LATEX)))  # else \\ takes it


def _markdown(text: str) -> str:
    return re.sub(r"[\\|*_`<&$~^]|(?<=\])\(", r"\\\g<0>", text)


class TextFrame(pd.DataFrame):  # type: ignore[misc]
    @property
    def _constructor(self) -> type["TextFrame"]:
        return TextFrame

    def _escaped(self, escape: Callable[[str], str]) -> Any:
        def cell(value: Any) -> Any:
            return escape(" ".join(value.split())) if isinstance(value, str) else value

        cells = pd.DataFrame(self).apply(lambda column: column.map(cell))
        return cells.rename(index=cell, columns=cell)

    def to_markdown(self, *args: Any, **options: Any) -> Any:
        return self._escaped(_markdown).to_markdown(*args, **{"disable_numparse": True} | options)

    def to_latex(self, *args: Any, **options: Any) -> Any:
        """Pass `escape=` to leave the escaping to pandas."""
        if "escape" in options:
            return super().to_latex(*args, **options)
        return self._escaped(_latex).to_latex(*args, escape=False, **options)

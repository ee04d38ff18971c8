"""A labelled table, as aligned text or as HTML."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

_WIDTH = 88
MOST_ROWS = 60


@dataclass(frozen=True)
class Summary:
    title: str
    facts: dict[str, str] = field(default_factory=dict)
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()  # each begins with its name
    notes: Sequence[str] = ()
    last_rows: Sequence[Sequence[str]] = ()  # shown however many the others are
    code: str = ""  # shown last, on one line, so that it can be pasted

    def shortened(self) -> "Summary":
        if len(self.rows) <= MOST_ROWS:
            return self
        note = f"{len(self.rows) - MOST_ROWS:,} more rows are not shown; table() has them all."
        return replace(self, rows=self.rows[:MOST_ROWS], notes=[note, *self.notes])

    def text(self) -> str:
        margin = max(map(len, self.facts), default=0) + 2
        facts = [
            _wrapped(f"{label:<{margin}}{value}", margin) for label, value in self.facts.items()
        ]
        parts = ["\n".join([self.title, *facts])]
        if self.rows:
            names, *figures = zip(*self.rows, *self.last_rows, strict=True)
            width = max(map(len, [self.header[0], *names]))
            columns = [[name.ljust(width) for name in (self.header[0], *names)]]
            columns += map(_aligned, self.header[1:], figures)
            parts.append(
                "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
            )
        parts += [_wrapped(note, 0) for note in self.notes]
        return "\n\n".join([*parts, f"    {self.code}"] if self.code else parts)

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            name, *others = map(html.escape, cells)
            rest = "".join(f"<{tag}>{cell}</{tag}>" for cell in others)
            return f'<tr><th style="text-align:left">{name}</th>{rest}</tr>'

        facts = "".join(
            f"<br><b>{html.escape(k)}</b>: {html.escape(v)}" for k, v in self.facts.items()
        )
        body = "".join(row(cells, "td") for cells in (*self.rows, *self.last_rows))
        table = ""
        if body:
            table = f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        if self.code:
            notes += f"<pre>{html.escape(self.code)}</pre>"
        return f"<div><p><b>{html.escape(self.title)}</b>{facts}</p>{table}{notes}</div>"


class Shown(ABC):
    """Prints, and shows in a notebook, as its summary."""

    @abstractmethod
    def _summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return self._summary().shortened().text()

    def _repr_html_(self) -> str:
        return self._summary().shortened().html()


def _wrapped(text: str, indent: int) -> str:
    return textwrap.fill(
        text, _WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )


def _aligned(heading: str, cells: Sequence[str]) -> list[str]:
    """Line up the decimal points."""
    split = [cell.partition(".") for cell in cells]
    decimals = max(len(point + tail) for _, point, tail in split)
    padded = [head + (point + tail).ljust(decimals) for head, point, tail in split]
    width = max(map(len, [heading, *padded]))
    return [cell.rjust(width) for cell in (heading, *padded)]

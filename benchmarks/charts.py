"""Draw the manual's charts, each from the first table on its page."""

import re
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

DOCS = Path(__file__).resolve().parent.parent / "docs"
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"


def table(page):
    """The rows below the header, as plain text."""
    text = re.search(r"(?m)(^\|.*\n)+", (DOCS / page).read_text("utf-8"))[0]
    text = re.sub(r"`|\*\*|\[|\]\(.*?\)", "", text)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in text.splitlines()[2:]]


def axes(labels, width, spacing):
    ax = Figure(figsize=(width, 0.6 + spacing * len(labels)), layout="constrained").subplots()
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.7)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def note(ax, text, point, side, colour):
    style = {"ha": "left" if side > 0 else "right", "va": "center", "color": colour, "size": 9}
    ax.annotate(text, point, (6 * side, 0), textcoords="offset points", **style)


def coverage():
    rows = table("quality.md")
    ax = axes([row[0] for row in rows], 8, 0.33)
    for y, (_, ours, peer, theirs) in enumerate(rows):
        for span, at, colour in (ours, y - 0.15, BLUE), (theirs, y + 0.15, GREY):
            low, high = map(float, span.removesuffix("%").split("–"))
            ax.barh(at, high - low, 0.26, low, color=colour)
        note(ax, peer, (low, at), -1, GREY)
    note(ax, "bayeslin", (97.5, -0.15), 1, BLUE)
    ax.axvline(95, color="black", linewidth=0.8)
    ax.set_xticks(ticks := [30, 50, 70, 85, 95], [f"{tick}%" for tick in ticks])
    ax.set(xlim=(20, 100), xlabel="How often 95% intervals hold the truth, over the cases tried")
    return ax


def speed():
    rows = table("benchmarks.md")
    ax = axes([f"{row[0]}  /  {row[2]}" for row in rows], 8.5, 0.24)
    for y, row in enumerate(rows):
        if row[4] == "level":
            note(ax, "level", (1, y), 1, GREY)
            continue
        ratio, side = row[4].split()
        sign, colour = {"faster": (1, BLUE), "slower": (-1, ORANGE)}[side]
        lead = float(ratio.removesuffix("×")) ** sign
        ax.barh(y, lead - 1, 0.6, 1, color=colour)
        note(ax, ratio, (lead, y), sign, colour)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.02, 300))
    ax.set_xticks([0.1, 1, 10, 100], ["10× slower", "level", "10× faster", "100×"])
    ax.minorticks_off()
    return ax


if __name__ == "__main__":
    for chart in coverage, speed:
        path = DOCS / "images" / f"{chart.__name__}.png"
        chart().figure.savefig(path, dpi=100)
        Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)

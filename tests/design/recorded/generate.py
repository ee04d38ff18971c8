"""Draw a table and a few hundred formulas, and record what R makes of them in `formulas.json`.

Run `python tests/design/recorded/generate.py`. It needs Rscript, with jsonlite.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
N_FORMULAS = 400
# Two numbers, two categories, two yes/no columns and a comparison.
FACTORS = ["x", "z", "g", "h", "a", "b", "I(w > 0)"]
OPERATORS = ["+", "+", "+", "-", "*", ":", ":", "/", "%in%"]


def table():
    """Each combination of levels has six rows, so that every interaction can be estimated."""
    levels = {"g": list("pqr"), "h": list("uv"), "a": [False, True], "b": [False, True]}
    cells = pd.MultiIndex.from_product([*levels.values(), [-1, 1]], names=[*levels, "w"])
    rows = cells.repeat(6).to_frame(index=False)
    rng = np.random.default_rng(0)
    return rows.assign(**{name: rng.normal(size=len(rows)).round(2) for name in "xzy"})


def expression(rng, leaves):
    if leaves == 1:
        return rng.choice(["0", "1", "-1"]) if rng.random() < 0.1 else rng.choice(FACTORS)
    on_left = rng.integers(1, leaves)
    left = expression(rng, on_left)
    right = expression(rng, leaves - on_left)
    text = f"{left} {rng.choice(OPERATORS)} {right}"
    shapes = ["{}", "({})", "({} - 1)", "({} + x + a)^2"]
    return rng.choice(shapes, p=[0.5, 0.38, 0.07, 0.05]).format(text)


def formulas():
    rng = np.random.default_rng(1)
    found = {}
    while len(found) < N_FORMULAS:
        start = rng.choice(["", "0 + ", "-1 + "], p=[0.7, 0.2, 0.1])
        text = f"y ~ {start}{expression(rng, rng.integers(1, 7))}"
        if "1 /" not in text:  # R makes nothing of 1/x. Here it is x, with a warning
            found[text] = None
    return list(found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        texts = Path(folder, "formulas.txt")
        table().to_csv(HERE / "rows.csv", index=False)
        texts.write_text("\n".join(formulas()) + "\n")
        arguments = [HERE / "record.R", HERE / "rows.csv", texts, HERE / "formulas.json"]
        subprocess.run(["Rscript", *arguments], check=True)

"""Whole commands in a new process, against the time that importing statsmodels takes."""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import bayeslin
from benchmarks.speed._timing import duration, in_turns, print_table, verdict

_PENGUINS = Path(__file__).parents[2] / "examples" / "data" / "penguins.csv"
_FORMULA = "body_mass_g ~ flipper_length_mm + species + sex"
_ROUNDS = 10


def best_times(commands, rounds=_ROUNDS):
    compileall.compile_dir(Path(bayeslin.__file__).parent, quiet=1)  # as installing it does
    start = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    return in_turns(*(partial(start, command) for command in commands), rounds=rounds, most=1)


def run(scale):
    program, peer = Path(sys.executable).with_name("bayeslin"), "import statsmodels.formula.api"
    with tempfile.TemporaryDirectory() as folder:
        importing, helping, fitting = best_times(
            [
                [sys.executable, "-c", peer],
                [program, "--help"],
                [program, "fit", _FORMULA, _PENGUINS, "-o", Path(folder) / "penguins.npz"],
            ]
        )
    rows = [[f'`python -c "{peer}"`', duration(importing), "", ""]]
    for name, own, target in (
        ("`bayeslin --help`", helping, 0.25),
        ("the demo's `fit`", fitting, 0.55),
    ):
        ratio = own / importing
        rows.append([name, duration(own), f"{ratio:.2f}×", verdict(ratio, target)])
    print_table(f"Start-up, best of {_ROUNDS}", ["command", "time", "ratio", "target"], rows)

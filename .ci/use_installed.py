"""Do the main job with a bayeslin that has no extras, writing into the current folder.

Between them, the steps reach every declared dependency and every file that is not Python.
"""

import csv
import importlib
import json
import subprocess
import sys
from importlib import resources
from pathlib import Path

import fastexcel  # noqa: F401  (only reading a workbook would reach it, and nothing here writes one)
import numpy as np

import bayeslin as bl

FORMULA = "y ~ x + group"


def command(*arguments):
    program = Path(sys.executable).with_name("bayeslin")
    return subprocess.run([program, *arguments], stdout=subprocess.PIPE, check=True).stdout


def write_rows():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=200), np.resize(["a", "b"], 200)
    y = 1 + 2 * x + (group == "b") + rng.normal(0, 0.1, 200)
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([("x", "group", "y"), *zip(x, group, y, strict=True)])
    return y


def check_commands(y):
    assert b"Bayesian linear regression" in command("fit", FORMULA, "rows.csv", "-o", "model.npz")
    command("predict", "model.npz", "rows.csv", "-o", "predicted.csv")
    with open("predicted.csv", newline="") as file:
        predicted = [float(row["prediction"]) for row in csv.DictReader(file)]
    assert np.std(y - predicted) < 0.15

    lasso = json.loads(command("fit", FORMULA, "rows.csv", "--method", "lasso", "--json"))
    assert abs({c["name"]: c["estimate"] for c in lasso["coefficients"]}["x"] - 2) < 0.1

    command("report", "model.npz", "rows.csv", "-o", "report.html")
    assert FORMULA in Path("report.html").read_text(encoding="utf-8")


def check_library():
    assert Path(bl.__file__).is_relative_to(sys.prefix), f"{bl.__file__} is not the installed copy"
    assert resources.files("bayeslin").joinpath("py.typed").is_file()
    for name in bl.__all__:
        getattr(bl, name)
    assert abs(bl.fit("y ~ x + (1 | group)", "rows.csv").table()["mean"]["x"] - 2) < 0.1
    assert abs(bl.fit(FORMULA, "rows.csv", prior=bl.Horseshoe()).table()["mean"]["x"] - 2) < 0.1


def check_missing_extra(extra, call):
    try:
        call()
    except bl.BayeslinError as error:
        message = str(error)
    else:
        raise AssertionError(f"The {extra} extra is installed, so this is no bare installation.")
    assert "pip install" in message, message
    assert f"[{extra}]" in message, message


if __name__ == "__main__":
    check_commands(write_rows())
    check_library()
    check_missing_extra("sklearn", lambda: importlib.import_module("bayeslin.sklearn"))
    check_missing_extra("arviz", bl.load("model.npz").to_arviz)
    print(f"bayeslin {bl.__version__} works as installed, on Python {sys.version.split()[0]}.")

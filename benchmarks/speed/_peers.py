"""Peers that need an environment of their own."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

NO_PYMC = "Set PYMC_PYTHON to an interpreter that has pymc and nutpie to compare with PyMC."


def pymc(model, draws, **arrays):
    """What `_pymc.py` measures for one of its models, or None without PyMC."""
    if "PYMC_PYTHON" not in os.environ:
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "data.npz", **arrays)
        script = Path(__file__).with_name("_pymc.py")
        command = [os.environ["PYMC_PYTHON"], "-P", script, model, path, str(draws)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])

"""Compilation is announced, paid once, and possible where nothing can be written."""

import os
import subprocess
import sys

KERNEL = """
from bayeslin._base.compiled import compiled

def double(x):
    return 2 * x

double.__module__ = "bayeslin._base.compiled"
print(compiled(double)(21))
"""


def run(folder):
    (folder / "kernel.py").exists() or (folder / "kernel.py").write_text(KERNEL)
    home = str(folder / "home")
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    env |= {"HOME": home, "XDG_CACHE_HOME": home}
    done = subprocess.run(
        [sys.executable, "kernel.py"], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.stdout == "42\n", done.stderr
    return done.stderr


def test_only_the_first_run_compiles(tmp_path):
    assert "once per install" in run(tmp_path)
    assert run(tmp_path) == ""


# A file where the folder should be stops even root from writing there.
def test_a_read_only_install_caches_in_the_home_folder(tmp_path):
    (tmp_path / "__pycache__").touch()
    assert "once per install" in run(tmp_path)
    assert run(tmp_path) == ""


def test_with_nowhere_to_write_it_still_works(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert "NUMBA_CACHE_DIR" in run(tmp_path)

"""Compilation is announced, paid once, and possible where nothing can be written."""

import contextlib
import gc
import os
import subprocess
import sys

import numba
import pytest

import bayeslin._base.compiled  # noqa: F401  (which listens to the compiler)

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


CALLER = """
from bayeslin._base.compiled import compiled
from callee import scaled
from constants import OFFSET

@compiled
def shifted(x):
    return scaled(x) + OFFSET

print(shifted(10))
"""
CALLEE = """
from bayeslin._base.compiled import compiled

@compiled
def scaled(x):
    return {} * x
"""


@pytest.mark.parametrize(("factor", "offset"), [(3, 1), (2, 5)], ids=["kernel", "constant"])
def test_a_change_in_another_file_is_compiled(factor, offset, tmp_path):
    def answer(factor, offset):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor))
        (tmp_path / "constants.py").write_text(f"OFFSET = {offset}")
        return int(subprocess.check_output([sys.executable, "-B", "caller.py"], cwd=tmp_path))

    (tmp_path / "caller.py").write_text(CALLER)
    assert answer(2, 1) == 21
    assert answer(factor, offset) == 10 * factor + offset


def test_garbage_is_collected_again_after_compiling_even_if_that_fails():
    for function in (lambda x: x + 1), (lambda x: x.missing):
        function.__module__ = "bayeslin.kernel"
        with contextlib.suppress(numba.TypingError):
            numba.njit(function)(1)
        assert gc.isenabled()

"""What importing bayeslin costs and promises."""

import subprocess
import sys
from importlib import resources

import bayeslin as bl
from support import PENGUINS

ARRAY_FITS = """
import sys
import numpy as np
import bayeslin as bl

rng = np.random.default_rng(0)
X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
bl.mle(X, y).predict(X)
bl.ridge(X, y, penalty=1.0)
for prior in (None, bl.Shrink(), bl.Normal(sd=1)):
    bl.fit(X, y, prior=prior).update(X, y).predictive(X).interval()
print(*{name.partition(".")[0] for name in sys.modules})
"""


def test_array_fits_load_no_heavy_library():
    done = subprocess.run([sys.executable, "-c", ARRAY_FITS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = set(done.stdout.split())
    assert "bayeslin" in loaded
    assert not loaded & {"pandas", "pyarrow", "numba", "matplotlib", "typer", "rich"}


def test_errors_and_warnings_are_standard_kinds():
    assert issubclass(bl.BayeslinError, ValueError)
    assert issubclass(bl.BayeslinWarning, Warning)


def test_package_is_typed():
    assert resources.files("bayeslin").joinpath("py.typed").is_file()


def test_a_small_file_is_opened_once_and_solved_once(monkeypatch):
    import pyarrow

    from bayeslin._engines.exact.closed_form import ClosedForm
    from support import PENGUINS

    calls = []

    def counting(name, function):
        return lambda *arguments: calls.append(name) or function(*arguments)

    monkeypatch.setattr(pyarrow, "input_stream", counting("open", pyarrow.input_stream))
    monkeypatch.setattr(ClosedForm, "of", counting("solve", ClosedForm.of))
    str(bl.fit("body_mass_g ~ flipper_length_mm + species + sex", PENGUINS))
    assert calls == ["open", "solve"]


def test_a_fit_of_a_file_loads_no_pandas():
    code = "import sys, bayeslin._cli as cli; sys.exit(cli.program() or 'pandas' in sys.modules)"
    command = [sys.executable, "-c", code, "fit", "body_mass_g ~ species * sex", PENGUINS]
    assert subprocess.run(command, capture_output=True).returncode == 0

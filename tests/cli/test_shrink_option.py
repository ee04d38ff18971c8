"""`Shrink(standardize=)` on the command line, and in the file that it saves."""

import pytest

import bayeslin as bl
from bayeslin._cli import main
from support import ROOT


@pytest.mark.parametrize(
    ("text", "standardize"), [("shrink", True), ("shrink(standardize=false)", False)]
)
def test_the_setting_is_saved(text, standardize, tmp_path):
    data, path = str(ROOT / "examples/data/penguins.csv"), str(tmp_path / "model.npz")
    assert main(["fit", "body_mass_g ~ bill_depth_mm", data, "--prior", text, "-o", path]) == 0
    assert bl.load(path)._model.recipe.prior == {"*": bl.Shrink(standardize)}

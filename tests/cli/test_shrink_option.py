"""`Shrink(standardize=)` on the command line, and in the file that it saves."""

import pytest

import bayeslin as bl
from bayeslin._base import archive
from bayeslin._cli import main
from support import ROOT


@pytest.mark.parametrize(("text", "version"), [("shrink", 1), ("shrink(standardize=false)", 2)])
def test_only_the_new_setting_needs_the_new_format(text, version, tmp_path):
    data, path = str(ROOT / "examples/data/penguins.csv"), str(tmp_path / "model.npz")
    assert main(["fit", "body_mass_g ~ bill_depth_mm", data, "--prior", text, "-o", path]) == 0
    with archive.reading(path) as (metadata, _, _):
        assert metadata["version"] == version
    assert bl.load(path)._model.recipe.prior == {"*": bl.Shrink(version == 1)}

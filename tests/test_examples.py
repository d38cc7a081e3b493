"""Every script in examples/ runs, for a few steps."""

import runpy
import sys

import pytest

from tests.commands import ROOT

PRINTS = {
    "convert_a_model": "on the cpp backend",
    "dna_motifs": "have both motifs",
    "scarce_class": "Found of the cracked parts",
    "fill_gaps": "In truth it was",
    "find_faults": "flow     True",
    "fit_dataframe": "Detection",
    "own_critic_and_loss": "critic __main__.BidirectionalCritic, loss __main__.DriftLoss",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "examples").glob("*.py")))
@pytest.mark.slow
def test_example(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "2"])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert PRINTS.get(name, "Finished") in capsys.readouterr().out

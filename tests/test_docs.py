"""The docs' code runs, and their lists are complete."""

import re

from torch import nn

import seqwgan
from seqwgan._config.schema import Config
from seqwgan._config.validation import keys_of
from tests.commands import ROOT
from tests.models.rnn.oracle import assert_matches

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples():
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/layers.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(["import torch; torch.manual_seed(0)", *code]), names)
    return names["model"]


def test_the_cure_and_maml_examples_give_stock_torch_s_gradients(monkeypatch):
    ours = run_examples()
    monkeypatch.setattr(seqwgan, "convert", lambda model: model)
    stock = run_examples()
    assert (ours.rnn.last_backend, type(stock.rnn)) == ("cpp", nn.LSTM)
    assert_matches(*({n: p.grad for n, p in m.named_parameters()} for m in (ours, stock)), 1e-4)


def test_every_config_key_is_explained():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [key for key in keys_of(Config) if f"`{key}`" not in page] == []


def test_links_lead_somewhere():
    links = [
        (page, to) for page in PAGES for to in re.findall(r"\]\(([^):#]+)\)", page.read_text())
    ]
    assert links
    assert [to for page, to in links if not (page.parent / to).exists()] == []

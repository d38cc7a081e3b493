"""The manual's commands and code run, its lists are complete, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from torch import nn

import seqwgan
from seqwgan._cli.parser import COMMANDS
from seqwgan._config.schema import Config
from seqwgan._config.validation import keys_of
from seqwgan.data.rules import groups_of
from seqwgan.data.schema import Schema
from tests.commands import ROOT, seqwgan_command
from tests.manual import blocks, check_benchmark, follow
from tests.models.rnn.oracle import assert_matches

README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
RULES = [kind for group in groups_of(Schema([])) for kind in group.texts]
TASKS = (
    "training",
    "series",
    "tables",
    "waveforms",
    "text",
    "scenarios",
    "filling",
    "anomalies",
    "sharing",
    "networks",
    "layers",
)


@pytest.mark.slow
def test_the_readme_alone_leads_to_a_twin_a_report_and_a_forecast(monkeypatch):
    follow([README], monkeypatch)
    visits, twin = map(pd.read_csv, ("visits.csv", "twin.csv"))
    assert twin.dtypes.equals(visits.dtypes)
    assert twin.patient.nunique() == 300
    assert Path("outputs/visits/evaluation_shared/report.html").exists()
    futures, hours = map(pd.read_csv, ("futures.csv", "forecast.csv"))
    assert futures.time.tolist() == hours.time.tolist() * 200


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The generator was trained on", "ignore:Only .* came close")
def test_the_pages_can_be_followed_in_order(monkeypatch):
    """The commands of results.md need public data, and hours."""
    tasks = [DOCS / f"{name}.md" for name in TASKS]
    reference = sorted(set(DOCS.glob("*.md")) - {*tasks, DOCS / "results.md"})
    follow([*tasks, *reference], monkeypatch)
    del sys.modules["my_networks"]


@pytest.mark.slow
def test_the_benchmarks_that_the_text_names_take_those_flags():
    commands = re.findall(r"`(benchmarks\.[^`]+)`", (DOCS / "performance.md").read_text())
    assert commands
    for command in commands:
        check_benchmark(["python", "-m", *command.split()])


def run_the_layers_page():
    code, names = [code for _, code in blocks(DOCS / "layers.md") if "per_sample" not in code], {}
    exec("\n".join(["import torch; torch.manual_seed(0)", *code]), names)
    return names["model"]


def test_the_penalty_and_maml_examples_give_stock_torch_s_gradients(monkeypatch):
    ours = run_the_layers_page()
    monkeypatch.setattr(seqwgan, "convert", lambda model: model)
    stock = run_the_layers_page()
    assert (ours.rnn.last_backend, type(stock.rnn)) == ("cpp", nn.LSTM)
    assert_matches(*({n: p.grad for n, p in m.named_parameters()} for m in (ours, stock)), 1e-4)


def test_every_key_preset_rule_name_and_flag_is_documented():
    presets = (f"{path.parent.name}={path.stem}" for path in ROOT.glob("configs/*/*.yaml"))
    quoted = [*(f"`{name}`" for name in (*keys_of(Config), *presets)), *(f"`{k}" for k in RULES)]
    assert [text for text in quoted if text not in MANUAL] == []
    helps = "".join(seqwgan_command(name, "--help").out for name in COMMANDS)
    names = {*seqwgan.__all__, *COMMANDS, *re.findall(r"--[a-z-]+", helps)} - {"--help"}
    assert names - set(re.findall(r"[\w-]+", MANUAL)) == set()


def test_no_unknown_key_is_documented():
    groups = "|".join({key.partition(".")[0] for key in keys_of(Config) if "." in key})
    named = set(re.findall(rf"`((?:{groups})\.[\w.]*\w)[`=]", MANUAL))
    assert named - set(keys_of(Config)) == {"train.log", "train.py", "privacy.jsonl"} & named


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_links_to_every_page():
    assert [p.name for p in DOCS.glob("*.md") if f"(docs/{p.name})" not in README.read_text()] == []

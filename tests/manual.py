"""Follows the manual as a reader would: its `sh` and `python` blocks, in order, on small files."""

import argparse
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_module
from torch.distributed.run import get_args_parser

import seqwgan
from seqwgan._cli.overrides import check_sweep
from tests.commands import ROOT, seqwgan_command
from tests.shortcuts import hurry_judges, sketch_previews

SMALL = {
    "experiment": "smoke",
    "device": "cpu",
    "train.steps": 4,
    "train.batch_size": 4,
    "eval.every": 4,
    "log.samples_every": 0,
}


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_files():
    """Those that the manual calls the reader's own."""
    rng = np.random.default_rng(0)
    who = np.arange(60).repeat(rng.integers(3, 6, 60))
    visits = {
        "patient": who,
        "day": pd.Series(rng.integers(7, 60, len(who))).groupby(who).cumsum(),
        "sex": rng.choice(["f", "m"], 60)[who],
        "age": rng.integers(30, 85, 60)[who],
        "site": rng.choice(["a", "b", "c"], 60)[who],
        "dose": rng.gamma(4, size=len(who)).round(1),
    }
    pd.DataFrame(visits).to_csv("visits.csv", index=False)

    time = pd.date_range("2024-01-01", periods=324, freq="h")
    temperature = rng.normal(5, 2, len(time)).round(1)
    load = (100 + 20 * np.cos(time.hour * np.pi / 12) - temperature).round(1)
    hours = pd.DataFrame({"time": time, "temperature": temperature, "load": load})
    hours[:-24].to_csv("load.csv", index=False)
    hours.assign(load=hours.load.mask(hours.index % 9 == 0)).to_csv("gappy.csv", index=False)
    hours[-24:].drop(columns="load").to_csv("forecast.csv", index=False)

    beats = np.sin(np.linspace(0, rng.uniform(5, 7, 30), 50)).T
    pd.DataFrame(beats).add_prefix("t").assign(label=np.arange(30) % 2).to_csv(
        "beats.csv", index=False
    )
    Path("words.txt").write_text("\n".join(map("".join, rng.choice([*"abcde"], (60, 5)))))


def follow(pages, patch):
    """Later pages may use the files of earlier ones, but each has Python names of its own."""

    def fit(data, config=None, *, original=seqwgan.fit, **named):
        return original(data, (config or {}) | SMALL, **named)

    patch.setattr(seqwgan, "fit", fit)
    patch.setattr(sys, "path", [*sys.path])
    hurry_judges(patch)
    sketch_previews(patch)
    write_files()
    for page in pages:
        names = {"__name__": "__main__"}
        for language, code in blocks(page):
            if language == "sh":
                for line in code.splitlines():
                    _run_or_check(line)
                continue
            if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code)
            exec(compile(code, page.name, "exec"), names)


def _run_or_check(line):
    words = shlex.split(re.sub(r"^python train\.py", "seqwgan train", line), comments=True)
    for pattern, check in ONLY_CHECKED.items():
        if re.match(pattern, " ".join(words)):
            check(words)
            return
    assert words[0] == "seqwgan", f"Neither run nor checked: {line}"
    arguments = _made_small(words[1:]) if words[1] == "train" or "hydra.run" in line else words[1:]
    result = seqwgan_command(*arguments)
    assert not result.status, f"{line}\n{result.err}"


def _made_small(words):
    keys = {word.partition("=")[0] for word in words}
    if "--cfg" in keys:
        return words
    if "resume" in keys:
        return [re.sub(r"(?<=^train\.steps=)\d+", "8", word) for word in words]
    small = SMALL | ({"hydra.sweeper.n_trials": 2} if "search" in keys else {})
    if "data" not in keys and words[0] == "train":
        small |= {"data.image_size": 7, "data.pixels_per_step": 7}
    return [*words, *(f"{key}={value}" for key, value in small.items() if key not in keys)]


def _check_targets(words):
    assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()


def _check_extras(words):
    for extra in re.fullmatch(r"\.\[(.*)\]", words[-1])[1].split(","):
        assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()


def _check_logs(words):
    assert any(Path(words[-1]).glob("*/events.out.tfevents.*"))


def _check_torchrun(words):
    given = get_args_parser().parse_args(words[1:])
    program = [given.training_script, *given.training_script_args]
    assert program == (["seqwgan", "train"] if given.module else ["train.py"])


def _check_launcher(words):
    with initialize_config_module("seqwgan.configs", version_base="1.3"):
        check_sweep([word for word in words[2:] if not word.startswith("hydra.")], "config")
        compose("config", [word for word in words if "launcher" in word], return_hydra_config=True)


def check_benchmark(words):
    """It runs only until it has parsed its flags."""

    class ParsedError(Exception):
        pass

    def parse_args(parser, original=argparse.ArgumentParser.parse_args):
        original(parser, words[3:])
        raise ParsedError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_args)
        with pytest.raises(ParsedError):
            runpy.run_path(str(ROOT / f"{words[2].replace('.', '/')}.py"), run_name="__main__")


# These install, serve, take minutes, or need more machines. Every other command is run.
ONLY_CHECKED = {
    "make ": _check_targets,
    "pip install ": _check_extras,
    "tensorboard --logdir ": _check_logs,
    "torchrun ": _check_torchrun,
    "seqwgan train launcher=": _check_launcher,
    r"python -m benchmarks\.": check_benchmark,
}

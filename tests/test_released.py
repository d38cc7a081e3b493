"""Pins the released interface. A release may add to these lists, and never takes from them."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import seqwgan
from tests.commands import ROOT, metrics, seqwgan_command, summary, train
from tests.data_files import write

SIGNATURES = {
    "load": "run",
    "convert": "model",
    "empty_cache": "",
    "gradient_penalty": "critic real fake kind lengths generator",
    "GradientPenalty": "weight kind",
    "GradientPenalty.forward": "self critic real fake lengths generator",
    "Sampler.sample": "self n label length seed",
    "Samples": "x labels lengths",
}
FLAGS = {
    "sample": "-n -o --output --label --length --seed --force",
    "inspect": "--json",
    "evaluate": "--samples --test --data --judges -o --output --json",
    "report": "--json",
}
KEYS = {
    "": "seed device resume",
    "data": "name holdout root pixels_per_step image_size keep_labels bundled mirror timeout path"
    " window stride id_column time_column label_column columns drop_columns header_row separator"
    " decimal date_order interpolate",
    "model": "cell backend conditional noise_size step_noise_size embedding_size",
    "model.generator": "hidden_size num_layers head_size calibrated",
    "model.critic": "hidden_size num_layers head_size level_size score",
    "train": "steps critic_iterations batch_size ema_decay cuda_graphs",
    "loss": "lambda_gp penalty",
    "optim": "lr betas eps decay_fraction",
    "log": "every samples_every",
    "checkpoint": "every",
    "eval": "every",
}
PRESETS = {
    "data": "mnist fashion_mnist file sines",
    "experiment": "classic digits energy smoke stocks",
    "launcher": "joblib slurm",
    "search": "optuna",
}


def assert_has(found, names):
    assert set(names.split()) - set(found) == set()


def test_public_names():
    assert_has(seqwgan.__all__, "GRU LSTM RNN BackendUnavailableError")
    assert_has(seqwgan.__all__, " ".join(name.split(".")[0] for name in SIGNATURES))
    assert_has(dir(seqwgan.Sampler), "classes columns")


@pytest.mark.parametrize(("name", "released"), SIGNATURES.items())
def test_arguments_keep_their_order_and_new_ones_are_optional(name, released):
    target = seqwgan
    for part in name.split("."):
        target = getattr(target, part)
    parameters = list(inspect.signature(target).parameters.values())
    released = released.split()
    assert [p.name for p in parameters if p.name in released] == released
    positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
    assert positional == sorted(positional, key=lambda name: name not in released)
    assert all(p.default is not p.empty for p in parameters if p.name not in released)


@pytest.mark.parametrize(("command", "flags"), FLAGS.items())
def test_flags(command, flags):
    assert_has(re.findall(r"-[\w-]+", seqwgan_command(command, "--help").out), flags)


def test_config_keys_and_presets():
    config = yaml.safe_load(seqwgan_command("train", "--cfg", "job").out)
    for path, keys in KEYS.items():
        group = config
        for part in filter(None, path.split(".")):
            group = group[part]
        assert_has(group, keys)
    for group, names in PRESETS.items():
        assert_has([path.stem for path in (ROOT / "configs" / group).glob("*.yaml")], names)


def test_a_run_s_files_and_what_the_commands_make_of_it():
    rows = np.random.default_rng(0).normal(size=(20, 5, 2)).round(3)
    lines = [f"s{n},{'ab'[n % 2]},{u},{v}" for n, steps in enumerate(rows) for u, v in steps]
    path = write("\n".join(["who,kind,u,v", *lines]))
    roles = ("data.id_column=who", "data.label_column=kind")
    assert train("run", "data=file", f"data.path={path}", *roles, "eval.every=4").status == 0

    assert_has(
        [path.relative_to("run").as_posix() for path in Path("run").rglob("*")],
        "config.yaml metrics.jsonl summary.json train.log samples/step_0000004.png"
        " checkpoints/last.pt checkpoints/previous.pt checkpoints/best.pt",
    )
    assert_has(summary("run"), "status step score best_step backend device seconds data")
    assert_has(summary("run")["data"], "name source sequences steps features classes held_out")
    assert_has(
        metrics("run")[-1],
        "step critic_loss generator_loss wasserstein gradient_penalty gradient_norm score"
        " best_score learning_rate",
    )
    tags = EventAccumulator("run").Reload().Tags()
    assert_has(
        tags["scalars"] + tags["images"] + tags["tensors"],
        "loss/critic loss/generator critic/wasserstein critic/gradient_penalty"
        " critic/gradient_norm eval/score eval/best_score optim/learning_rate"
        " throughput/steps_per_second throughput/sequences_per_second samples config/text_summary",
    )

    assert_has(
        json.loads(seqwgan_command("inspect", path, *roles, "--json").out),
        "rows series sequences training_sequences held_out_sequences min_length max_length"
        " features columns classes class_counts first last min mean max notes",
    )
    (row,) = json.loads(seqwgan_command("report", "run", "--json").out)
    assert_has(row, "score spread complete settings trials")
    assert_has(row["trials"][0], "run status score")

    for name in ("x.npz", "x.csv"):
        assert seqwgan_command("sample", "run", "-n", 3, "-o", name).status == 0
    arrays = np.load("x.npz")
    assert set(arrays) == {"x", "columns", "labels"}
    assert (arrays["x"].shape, arrays["x"].dtype) == ((3, 5, 2), np.float64)
    assert Path("x.csv").read_text().splitlines()[0] == "id,step,label,u,v"


def test_the_keys_of_an_evaluation():
    np.save("x.npy", np.random.default_rng(0).normal(size=(20, 5, 2)))
    assert train("run", "data=file", "data.path=x.npy").status == 0
    result = json.loads(seqwgan_command("evaluate", "run", "--judges", 0, "--json").out)
    assert_has(result, "checkpoint step samples sequences scores warnings notes folder")
    released = "marginal autocorrelation cross_correlation coverage variety nearest_training copies"
    assert_has(result["scores"], released)
    assert_has(result["scores"]["marginal"], "generated real")
    assert_has(
        [path.name for path in Path("run/evaluation").iterdir()],
        "scores.json overview.png samples.png columns.png",
    )

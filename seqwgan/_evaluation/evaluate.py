"""`seqwgan evaluate`: gathers a run's data and samples, has them judged, and writes the result."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seqwgan._config.data import MEMORY, InMemory, load_data
from seqwgan._config.factories import NetworkFactory
from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError
from seqwgan._evaluation import charts
from seqwgan._evaluation.external import read_like
from seqwgan._evaluation.sets import Set, affordable
from seqwgan._evaluation.verdict import MOST_SERIES, MOST_TO_TEACH, Verdict, judge
from seqwgan._padding import zero_padded
from seqwgan._plots.picture import png_bytes
from seqwgan._plots.samples import sample_picture
from seqwgan._runs.checkpoint import Checkpoint, read_best
from seqwgan._runs.files import replacing, write_text
from seqwgan._runs.resume import resumed_config
from seqwgan._sampling.sampler import sampler_of
from seqwgan.data._download import cache_folder
from seqwgan.data._sequences import Batch, DataError, DatasetSpec, Sequences
from seqwgan.data._transforms import ImageTransform

_LEAST_SAMPLES = 2000
_SCORES = {
    "label_agreement": "Label agreement (higher is better)",
    "train_on_synthetic": "Train on these, test on real (higher)",
    "frechet": "Fréchet distance in the classifier (lower)",
    "discriminative": "Discriminative score (lower)",
    "discriminative_32": "The same, by a 32-unit judge (lower)",
    "predictive": "Predictive score (lower)",
    "marginal": "Distance between marginals (lower)",
    "autocorrelation": "... between autocorrelations (lower)",
    "cross_correlation": "... between cross-correlations (lower)",
    "coverage": "Coverage (higher)",
    "variety": "Distance to the nearest other one",
    "nearest_training": "Distance to the nearest training one",
    "copies": "Share of near copies (lower)",
}


@dataclasses.dataclass(frozen=True)
class Request:
    run: Path
    samples: Path | InMemory | None = None
    test: Path | InMemory | None = None
    data: Path | InMemory | None = None  # where the run's data is now
    output: Path | None = None
    judges: int = 5
    generator: NetworkFactory | None = None  # if the run's is the user's own


def evaluate(request: Request) -> dict[str, Any]:
    if request.judges < 0:
        raise UserError(f"--judges must be at least 0, not {request.judges}.")
    path, checkpoint = read_best(request.run)
    memory = request.data if isinstance(request.data, InMemory) else None
    if request.data is None and checkpoint.data.source == MEMORY:
        raise UserError(
            "This run was fitted on data in memory, and evaluating needs that again: give data= "
            "to seqwgan.evaluate, or save it and give the file as --data."
        )
    key, is_moved = checkpoint.data.transform.location_key, isinstance(request.data, Path)
    config = resumed_config(checkpoint, {key: str(request.data)} if is_moved else {})
    try:
        training = load_data(config, memory)
    except DataError as error:
        raise UserError(
            f"{error}\nEvaluating needs the run's data. If it moved, give --data."
        ) from None
    if training.spec.fingerprint != checkpoint.data.fingerprint:
        raise UserError(
            f"The data in {training.spec.source} is not what the run was trained on. "
            "Give that as --data."
        )
    if len(training) < 2:
        raise UserError("The run has one training sequence, which is too few to compare with.")
    data, test = checkpoint.data, _test_set(request.test, config.data, training)
    if request.samples is None:
        generated = _generate(checkpoint, training, request.generator)
    else:
        generated = Set.drawn_from(read_like(request.samples, config.data, data), MOST_SERIES)
    folder = _folder(request)
    folder.mkdir(parents=True, exist_ok=True)  # so that it cannot fail after minutes of work

    cache = cache_folder() / "judges"
    verdict = judge(training, test, generated, judges=request.judges, cache=cache)
    _write_plots(folder, checkpoint, Set.drawn_from(training, _LEAST_SAMPLES), generated, verdict)
    result = {
        "checkpoint": str(path),
        "step": checkpoint.step,
        "samples": MEMORY
        if isinstance(request.samples, InMemory)
        else request.samples and str(request.samples),
        "sequences": len(generated),
        "scores": {name: verdict.scores[name] for name in _SCORES if name in verdict.scores},
        "warnings": verdict.warnings,
        "notes": verdict.notes,
        "folder": str(folder),
    }
    write_text(folder / "scores.json", json.dumps(result, indent=2) + "\n")
    return result


def as_text(result: Mapping[str, Any]) -> str:
    def cell(score: Mapping[str, float], side: str) -> str:
        spread = score.get(f"{side}_spread")
        return f"{score[side]:.4f}" + ("" if spread is None else f" ± {spread:.4f}")

    source = result["samples"] or f"{result['checkpoint']}, step {result['step']}"
    lines = [f"{result['sequences']:,} sequences from {source}", "", f"{'':44}{'generated':19}real"]
    for name, score in result["scores"].items():
        lines.append(f"{_SCORES[name]:44}{cell(score, 'generated'):19}{cell(score, 'real')}")
        if "constant" in score:
            lines.append(f"{'... of a constant':63}{cell(score, 'constant')}")
    warnings = [f"Warning: {warning}" for warning in result["warnings"]]
    if not warnings and "copies" in result["scores"]:
        warnings = ["There is no sign of collapse or copying."]
    return "\n".join([*lines, "", *result["notes"], *warnings, f"Plots are in {result['folder']}"])


def _folder(request: Request) -> Path:
    if request.output is not None:
        return request.output
    run = request.run
    folder = run / "evaluation" if run.is_dir() else run.with_name(f"{run.name}.evaluation")
    if isinstance(request.samples, InMemory):
        return folder / MEMORY
    return folder / request.samples.name if request.samples else folder


def _test_set(path: Path | InMemory | None, config: DataConfig, training: Sequences) -> Set | None:
    found = training.test or training.held_out
    if path is not None:
        found = read_like(path, config, training.spec)
    return None if found is None else Set.drawn_from(found, MOST_TO_TEACH)


def _generate(checkpoint: Checkpoint, training: Sequences, factory: NetworkFactory | None) -> Set:
    data = checkpoint.data
    most = MOST_TO_TEACH if isinstance(data.transform, ImageTransform) else MOST_SERIES
    count = affordable(training, min(max(len(training), _LEAST_SAMPLES), most))
    draw = sampler_of(checkpoint, factory)._draw(count, None, None, seed=0)
    parts = [data.scaling.standardised(batch.x.flatten(0, 1).numpy()) for batch in draw.batches()]
    lengths = torch.full((count,), data.steps) if draw.lengths is None else draw.lengths
    return Set(zero_padded(torch.cat(parts).view(draw.shape), lengths), draw.labels, lengths)


def _write_plots(
    folder: Path, checkpoint: Checkpoint, real: Set, generated: Set, verdict: Verdict
) -> None:
    data = checkpoint.data
    pictures = {"overview": charts.overview(real, generated, verdict.nearest)}
    shown = _in_units(generated[: 160 if checkpoint.examples is None else 400], data)
    pictures["samples"] = sample_picture(data, checkpoint.examples, [shown])
    if checkpoint.examples is not None:
        pictures["columns"] = charts.by_column(real, generated, data)
    for name, picture in pictures.items():
        with replacing(folder / f"{name}.png") as file:
            file.write(png_bytes(picture))


def _in_units(sequences: Set, data: DatasetSpec) -> Batch:
    """Not clipped, since another tool's samples may leave the data's range."""
    x = sequences.x.numpy() * np.array(data.scaling.scale) + data.scaling.center
    return Batch(torch.from_numpy(x), sequences.labels, sequences.lengths)

"""`seqwgan evaluate`: gathers a run's data and samples, has them judged, and writes the result."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from seqwgan._config.schema import IMAGE_SETS
from seqwgan._errors import DataError, UserError
from seqwgan._evaluation.baselines import simple_baseline, untrained_synthesizer
from seqwgan._evaluation.checks.verdict import Progress, Verdict
from seqwgan._evaluation.external import read_sequences
from seqwgan._evaluation.filling import judge_filling
from seqwgan._evaluation.reference import MAX_SERIES, MAX_TO_TEACH, Reference
from seqwgan._evaluation.report import advice
from seqwgan._evaluation.report.files import write_private_report, write_report
from seqwgan._evaluation.scores.detection import MAX_SEQUENCES
from seqwgan._evaluation.sets import SequenceSet, affordable
from seqwgan._plots.value_text import value_text, zone_text
from seqwgan._runs.checkpoint import Checkpoint, read_best, run_of
from seqwgan._runs.files import write_text
from seqwgan._runs.not_private import check_fingerprint
from seqwgan._runs.resume import READS_DIFFERENTLY, resumed_config
from seqwgan._sampling.sampler import synthesizer_of
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import MEMORY, load_data
from seqwgan.data.schema import Column
from seqwgan.data.sequences import Sequences
from seqwgan.data.summary import time_of
from seqwgan.models.own_networks import NetworkFactory
from seqwgan.models.synthesizer import Filler

MIN_SAMPLES, MIN_BASELINE_SAMPLES = 2000, 100
Result = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Request:
    run: Path
    samples: Path | InMemory | None = None
    test: Path | InMemory | None = None
    data: Path | InMemory | None = None  # where the run's data is now
    output: Path | None = None
    judges: int = 5
    generator: NetworkFactory | None = None  # if the run's is the user's own
    share: bool = False  # the report must hold no real row or extreme


def evaluate(request: Request) -> dict[str, Any]:
    if request.judges < 0:
        raise UserError(f"--judges must be at least 0, not {request.judges}.")
    path, checkpoint = read_best(request.run)
    folder = _folder(request)
    source = MEMORY if isinstance(request.samples, InMemory) else request.samples
    result = {
        "checkpoint": str(path),
        "step": checkpoint.step,
        "samples": source and str(source),
        "share": request.share,
        "folder": str(folder),
        "report": str(folder / "report.html"),
    }
    if request.share and checkpoint.privacy:
        if request.samples is not None or request.test is not None:
            raise UserError("A private run's shared report compares nothing. Leave out --share.")
        write_private_report(folder, checkpoint, synthesizer_of(checkpoint, request.generator))
        result["verdict"] = f"The model is {checkpoint.privacy}."
        result["privacy"] = checkpoint.privacy.facts()
    else:
        judged = _of_fills if checkpoint.config.fills else _of_samples
        result = judged(request, checkpoint, _training_data(request, checkpoint), result)
    paths = dict.fromkeys(("checkpoint", "samples", "folder", "report") if request.share else ())
    write_text(folder / "scores.json", json.dumps(result | paths, indent=2) + "\n")
    return result


def _of_fills(
    request: Request, checkpoint: Checkpoint, training: Sequences, result: Result
) -> Result:
    if request.samples is not None:
        raise UserError("An infilling run is judged by its own fills, so leave out the samples.")
    test = request.test and read_sequences(request.test, checkpoint.config.data, training)
    filler, unseen = synthesizer_of(checkpoint), test or training.test or training.held_out
    assert isinstance(filler, Filler)
    return result | judge_filling(filler, training, unseen, _folder(request), share=request.share)


def _of_samples(
    request: Request, checkpoint: Checkpoint, training: Sequences, result: Result
) -> Result:
    progress, config = Progress(), checkpoint.config.data
    data, notes = Reference.of(training, config), []
    given, unseen = (
        None if each is None else read_sequences(each, config, training)
        for each in (request.samples, request.test)
    )
    if any(each is not None and _lacks_times(each) for each in (given, unseen)):
        data = data.without_times()
        given, unseen = (
            each and each.with_values(each.values[:, : data.width]) for each in (given, unseen)
        )
        notes.append("The given data has no dates or times, so every score leaves those out.")
    unseen = unseen or training.test
    test = None if unseen is None else SequenceSet.drawn_from(unseen, MAX_TO_TEACH)

    most, most_baseline = (MAX_SERIES, MAX_SEQUENCES) if data.columns else (MAX_TO_TEACH,) * 2
    if given is None:
        count = affordable(training, min(max(len(training), MIN_SAMPLES), most))
        generated = data.sample(synthesizer_of(checkpoint, request.generator), count)
    elif len(generated := SequenceSet.drawn_from(given, MAX_SERIES)) < len(given):
        notes.append(f"The scores use a random {len(generated):,} of {len(given):,} samples.")
    folder = _folder(request)
    folder.mkdir(parents=True, exist_ok=True)  # so that it cannot fail after minutes of work

    progress.begin("the baselines' samples")
    count = min(len(generated), max(2 * len(training), MIN_BASELINE_SAMPLES), most_baseline)
    samples = {"generated": generated, **simple_baseline(data, count)}
    if request.generator is not None or not checkpoint.config.model.generator._target_:
        untrained = untrained_synthesizer(checkpoint, training, request.generator)
        samples["untrained"] = data.sample(untrained, count)
    else:
        notes.append("The untrained baseline needs your generator. Name it as --generator.")
    verdict = Verdict(data, samples, progress, notes)
    verdict.judge(test, request.judges, share=request.share)
    verdict.faults.sort(key=lambda each: advice.seriousness(each.fault))

    progress.begin("the report")
    described = _described(data, with_name=not request.share)
    result |= {"sequences": len(generated), "data": described, **verdict.as_dict()}
    if checkpoint.privacy:
        result["privacy"] |= checkpoint.privacy.facts()
        result["notes"].append(
            f"The model is {checkpoint.privacy}. That does not cover this evaluation, which reads "
            "the real data, nor any choice of settings that is made by it."
        )
    result["skipped"] = list(advice.skipped_checks(verdict))
    write_report(folder, result, verdict)
    return result


def _training_data(request: Request, checkpoint: Checkpoint) -> Sequences:
    memory = request.data if isinstance(request.data, InMemory) else None
    if request.data is None and checkpoint.spec.source == MEMORY:
        raise UserError(
            "This run was fitted on data in memory, and evaluating needs that again: give data= "
            "to seqwgan.evaluate, or save it and give the file as --data."
        )
    key, is_moved = checkpoint.spec.location_key, isinstance(request.data, Path)
    config = resumed_config(checkpoint, {key: str(request.data)} if is_moved else {})
    try:
        training = load_data(config, memory, checkpoint.spec)
    except DataError as error:
        raise UserError(
            f"{error}\nEvaluating needs the run's data. If it moved, give --data."
        ) from None
    if checkpoint.privacy:
        check_fingerprint(run_of(request.run), training.spec.fingerprint, checkpoint.spec)
    elif training.spec.fingerprint != checkpoint.spec.fingerprint:
        raise UserError(
            f"The data in {training.spec.source} is not what the run was trained on. "
            f"Give that as --data. {READS_DIFFERENTLY}"
        )
    if len(training) < 2:
        raise UserError("The run has one training sequence, which is too few to compare with.")
    return training


def _described(data: Reference, *, with_name: bool) -> dict[str, Any]:
    spec = data.training.spec
    name = Path(spec.source).name if spec.name == "file" and spec.source != MEMORY else None
    return {
        "name": IMAGE_SETS.get(spec.name) or (name if with_name else None),
        "kind": data.kind,
        "sequences": spec.sequences,
        "held_out": spec.held_out,
        "steps": sorted({spec.min_steps, spec.steps}),
        "columns": sum(not column.is_timing for column in spec.columns),
        "classes": len(spec.classes),
        "time": _times(data, is_exact=with_name),
    }


def _times(data: Reference, *, is_exact: bool) -> str | None:
    """Completes "Its times ...". Unless `is_exact`, it gives away no first or last date."""
    schema, ticks = data.training.spec.schema, data.training.ticks
    if schema.timeline is None or ticks is None:
        return None
    scale, step = schema.timeline.scale, time_of(schema)
    text = "are uneven" if step == "uneven" else f"come {step}"
    if scale.kind != "date":
        return text
    ends = np.quantile(ticks[data.training.covered()], (0, 1) if is_exact else (0.05, 0.95))
    first, last = (value_text(Column("", "start", scale=scale), end) for end in ends)
    period = f"from {first} to {last}" if is_exact else f"mostly from {first[:7]} to {last[:7]}"
    return f"{text}, {period}, {zone_text(scale)}"


def _lacks_times(given: Sequences) -> bool:
    """A .npz or a plain .csv of samples has none, and the reader leaves those columns blank."""
    times = given.values[:, len(given.spec.value_columns) :]
    return bool(times.numel()) and bool(times.isnan().all())


def _folder(request: Request) -> Path:
    if request.output is not None:
        return request.output
    run = request.run
    folder = run / "evaluation" if run.is_dir() else run.with_name(f"{run.name}.evaluation")
    folder = folder.with_name(f"{folder.name}_shared") if request.share else folder
    if isinstance(request.samples, InMemory):
        return folder / MEMORY
    return folder / request.samples.name if request.samples else folder

"""Writes a run's generator to a file that holds none of its data."""

import dataclasses
import logging
from pathlib import Path

from seqwgan._errors import UserError, listed
from seqwgan._privacy.budget import Guarantee
from seqwgan._runs.checkpoint import BEST, LAST, PREVIOUS, Checkpoint, read_best, write
from seqwgan._runs.files import check_target, replacing
from seqwgan._sampling.sampler import synthesizer_of
from seqwgan.data.spans import MIN_ENTITIES
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.own_networks import NetworkFactory

log = logging.getLogger(__name__)


def export_run(
    run: Path, path: Path, factory: NetworkFactory | None, *, overwrite: bool
) -> Guarantee | None:
    """`factory` makes the generator, if it is the user's. Only ONNX needs it."""
    check_target(path, (".pt", ".onnx"), overwrite=overwrite)
    source, checkpoint = read_best(run)
    own = [source, *(run / name for name in (LAST, BEST, PREVIOUS))]
    if path.resolve() in [each.resolve() for each in own]:
        raise UserError(f"{path} is one of the run's own checkpoints. Choose another name.")
    if not checkpoint.config.data.exportable:
        raise UserError(
            "This run was trained to fill its owner's own file, without protection, so it may give "
            "real records away. To hand a model on, train one with model.generator.kind=infilling."
        )
    model = checkpoint if checkpoint.is_export else _redacted(checkpoint)
    _warn_of_rare_labels(model.spec)
    if model.config.init and (not model.privacy or model.privacy.has_public_start):
        log.warning("Warning: This model began as another run's, and holds what that learned too.")
    if path.suffix.lower() == ".pt":
        write(path, model)
        return model.privacy
    try:
        from seqwgan._sampling.onnx_graph import to_onnx  # noqa: PLC0415 (an extra)
    except ModuleNotFoundError as error:
        raise UserError(
            f"Writing ONNX needs {error.name}. Install seqwgan with its [onnx] extra."
        ) from None
    contents = to_onnx(synthesizer_of(model, factory).portable(), model.privacy)
    with replacing(path) as file:
        file.write(contents)
    return model.privacy


def _redacted(checkpoint: Checkpoint) -> Checkpoint:
    """Only what sampling needs: no critic, optimisers or paths, and no hash to confirm a guess."""
    config, family, state = checkpoint.config, checkpoint.family(), checkpoint.state
    paths = dict.fromkeys(("data.path", "data.root", "data.mirror", "resume"))
    weights = {name: value.cpu().clone() for name, value in state["average"].items()}
    return Checkpoint(
        config.with_values(paths | {"init": config.init and "another run"}),
        dataclasses.replace(family.spec, source="", fingerprint="", held_out=0, noisy=None),
        family.redact(weights),
        state={"step": checkpoint.step, "average": weights, "normal": state.get("normal")},
        is_export=True,
        privacy=checkpoint.privacy,
    )


def _warn_of_rare_labels(spec: DatasetSpec) -> None:
    counts = spec.class_counts
    if rare := [name for label, name in enumerate(spec.classes) if counts[label] < MIN_ENTITIES]:
        log.warning(
            "Warning: Fewer than %d sequences have the label(s) %s. The model holds those names, "
            "and their samples may resemble the real records.",
            MIN_ENTITIES,
            listed(rare),
        )

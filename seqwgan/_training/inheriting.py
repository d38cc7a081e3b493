"""`init=RUN`: a new run on other data starts from that run's networks."""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor, nn

from seqwgan._errors import UserError, listed, quoted
from seqwgan._runs.checkpoint import Checkpoint
from seqwgan.data.profile import with_schema_of
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.summary import time_of


def load_like(load: Callable[[DatasetSpec | None], Sequences], source: DatasetSpec) -> Sequences:
    """The data, encoded as the source's was. A mismatch is refused by name."""
    own = load(None)
    if own.spec.image_shape or source.image_shape:
        shapes = [" x ".join(map(str, each.image_shape)) or "series" for each in (source, own.spec)]
        if shapes[0] != shapes[1] or source.steps != own.spec.steps:
            raise UserError(
                f"The run in init has learned {shapes[0]}, and this data is {shapes[1]}."
            )
        return own
    if reason := _mismatch(source, own.spec):
        raise UserError(f"This data does not fit the run in init: {reason}")
    timeline = own.spec.schema.timeline
    timeline = timeline and dataclasses.replace(timeline, cycles=source.schema.cycles)
    parts = {"columns": source.columns, "rules": source.schema.rules, "timeline": timeline}
    like = dataclasses.replace(own.spec, schema=dataclasses.replace(own.spec.schema, **parts))  # type: ignore[arg-type]
    data = load(like).learnable()
    return dataclasses.replace(with_schema_of(like.schema, data), notes=own.notes)


def _mismatch(source: DatasetSpec, own: DatasetSpec) -> str | None:
    theirs, ours = ({column.name: column for column in each.columns} for each in (source, own))
    if [c.kind for c in source.columns if c.is_timing] != [
        c.kind for c in own.columns if c.is_timing
    ]:
        now, before = (time_of(each.schema) or "absent" for each in (own, source))
        return f"its time steps are {now}, and were {before}."
    if lacking := [name for name in theirs if name not in ours]:
        return f"it lacks {listed(lacking)}, or those are empty."
    if more := [name for name in ours if name not in theirs]:
        return f"that has no {listed(more)}. Leave those out with data.drop_columns."
    timeline = own.schema.timeline
    if source.schema.cycles and not (timeline and timeline.scale.kind == "date"):
        return "that follows the calendar, so it needs dates."
    for name, old in theirs.items():
        new, column = ours[name], f"column {quoted(name)}"
        if new.kind != old.kind:
            return f"{column} is a {new.kind}, and was a {old.kind}. Set data.kinds."
        rare = (
            new.levels
            if old.has_level_for_rare
            else new.levels[new.pooled :][: new.has_level_for_rare]
        )
        if levels := [level for level in new.levels if level not in (*old.levels, *rare)]:
            return f"{column} has the new level(s) {listed(levels)}."
        if old.discrete and not (new.discrete and {*new.masses} <= {*old.masses}):
            return f"{column} has other values than the {len(old.masses)} that it had."
        if old.static and not new.static:
            return f"{column} changes within a sequence, and was static."
        if old.level_values and new.blanks and not old.blanks:
            return f"{column} has blanks, and had none."
    return None


def inherit(
    network: nn.Module,
    weights: dict[str, Tensor],
    source: Checkpoint,
    spec: DatasetSpec,
    label_place: int | None = None,
    *,
    must_fit: bool = False,
) -> None:
    """A class takes the weights of its namesake, and a new one the mean of all.

    `label_place` is where the label's embedding begins among a layer's inputs, if not at their end.
    Unless they `must_fit`, weights of another shape start anew.
    """
    old_classes, size = source.spec.classes, source.config.model.embedding_size
    namesakes = [old_classes.index(k) if k in old_classes else -1 for k in spec.classes] or [-1]
    gained = size * (bool(spec.classes) - bool(old_classes))
    for name, own in network.state_dict().items():
        if (old := weights.get(name)) is None or not (own.numel() and old.numel()):
            continue
        for axis in (k for k in range(own.dim()) if own.shape[k] != old.shape[k]):
            had, has, old = old.shape[axis], own.shape[axis], old.movedim(axis, 0)
            spare = had - max(len(old_classes), 1)
            if spare in (0, 1) and has == len(namesakes) + spare:
                old = torch.cat(
                    (
                        torch.cat((old, old.float().mean(0, keepdim=True).to(old)))[namesakes],
                        old[had - spare :],
                    )
                )
            elif has - had == gained and axis:
                place = min(had, has) if label_place is None else label_place
                old = torch.cat(
                    (
                        old[:place],
                        own.movedim(axis, 0)[: max(gained, 0)].cpu() * 0,
                        old[place - min(gained, 0) :],
                    )
                )
            elif "position" in name:
                old = old[torch.arange(has) * had // has]
            elif not must_fit:
                old = own
                break
            else:
                raise UserError(
                    f"The run in init has sequences of {_steps(source.spec)} steps, with "
                    f"data.window={source.config.data.window}, and this data has {_steps(spec)}. "
                    "Give it the same window and lengths."
                )
            old = old.movedim(0, axis)
        own.copy_(old)


def _steps(spec: DatasetSpec) -> str:
    return f"{spec.min_steps} to {spec.steps}" if spec.has_lengths else str(spec.steps)

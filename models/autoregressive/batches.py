"""Draws real rows to train on.

Long sequences are trained on in segments, so a step's time and memory do not grow with them.
"""

import numpy as np
import torch
from torch import Tensor

from seqwgan._config.schema import DataConfig
from seqwgan.data.schema import Codec, as_learned, encode
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Rows, Spans, split, windows
from seqwgan.models.autoregressive.clock import gap_ahead, shifted
from seqwgan.models.autoregressive.generator import Segments

_UNSEEN_SHARE = 0.1


def encoded(data: Sequences, codecs: list[Codec]) -> Sequences:
    """In the codecs' units, and followed by the calendar."""
    schema, values = data.spec.schema, data.values.numpy()
    ends = [f for f, codec in enumerate(codecs) if codec.after_end]
    counters = [f for f, codec in enumerate(codecs) if codec.counts_by and not codec.is_windowed]
    for part in (data, data.held_out) if ends or counters else ():
        values = as_learned(values, Rows(part.spans), schema, ends, counters) if part else values
    x = shifted(encode(codecs, torch.from_numpy(values)), gap_ahead(schema), -1)
    if schema.timeline is not None and schema.cycles and data.ticks is not None:
        x = torch.cat((x, torch.from_numpy(schema.timeline.calendar_of(data.ticks)).float()), 1)
    return data.with_values(x)


def draw_segments(data: Sequences, count: int, max_steps: int, rng: torch.Generator) -> Segments:
    """Random sequences or, if some are longer than `max_steps`, random segments of them."""
    spec, offsets = data.spec, None
    if spec.steps <= max_steps:
        which = torch.randint(len(data), (count,), generator=rng, device=rng.device)
    else:
        ends = data.lengths.clamp(min=max_steps).cumsum(0)  # a longer sequence is drawn more often
        row = torch.randint(2**62, (count,), generator=rng, device=rng.device) % ends[-1]
        which = torch.bucketize(row, ends, right=True)
        # A segment lies around that row, so a sequence's ends are not seen much less than the rest.
        last = (data.lengths[which] - max_steps).clamp(min=0)
        offsets = (ends[which] - row - max_steps // 2).clamp(min=0).minimum(last)
    return take(data, which, offsets, max_steps)


def draw_first_rows(data: Sequences, count: int, rng: torch.Generator) -> Segments:
    which = torch.randint(len(data), (count,), generator=rng, device=rng.device)
    return take(data, which, None, 1)


def take(data: Sequences, which: Tensor, offsets: Tensor | None, max_steps: int) -> Segments:
    spec = data.spec
    lengths = data.lengths[which] if spec.has_lengths else None
    x = data.rows(which, min(spec.steps_for(lengths), max_steps), offsets)
    return Segments(x, data.labels[which] if spec.classes else None, lengths, offsets)


def long_windows(data: Sequences, context: int) -> Sequences:
    assert data.whole is not None
    spans = windows(data.whole.select(data.whole.length >= context), context, 1)
    return Sequences.of(data.values, spans, data.spec)


def draw_runs(data: Sequences, count: int, steps: int, rng: torch.Generator) -> Segments:
    """From `long_windows`."""
    which = torch.randint(len(data), (count,), generator=rng, device=rng.device)
    return Segments(
        data.rows(which, steps), data.labels[which] if data.spec.classes else None, None
    )


def split_for_critic(
    data: Sequences, config: DataConfig
) -> tuple[Sequences, Sequences | None, float]:
    """What the critic trains on, what it is tested on, and how many separate sequences that is.

    The critic holds out its own if the run does not, or if a stride may have put the run's held-out
    windows out of phase.
    """
    shown, unseen = data, data.held_out
    if (unseen is None or config.stride > 1) and data.whole is not None:
        parts = split(data.whole, _UNSEEN_SHARE, config.window, by_season=True)
        shown, unseen = _within(data, parts.training), _within(data, parts.held_out)
    if not (shown and unseen):
        return data, None, 0
    return shown, unseen, len(unseen) * int(unseen.covered().sum()) / int(unseen.lengths.sum())


def _within(data: Sequences, part: Spans) -> Sequences:
    outside, spans = np.r_[0, (~part.covers(len(data.values))).cumsum()], data.spans
    is_inside = outside[spans.start] == outside[spans.start + spans.length]
    return Sequences.of(data.values, spans.select(is_inside), data.spec)

"""How long the future of a history can be, if its events follow a process."""

import torch

from seqwgan._errors import UserError
from seqwgan._sampling.stream import SampleStream
from seqwgan.data.rules import Events, Process


def fit_lengths(samples: SampleStream, *, is_asked: bool) -> None:
    """Unless a length `is_asked` for, futures run to an end, for as long as real cases do."""
    spec, history = samples.spec, samples.scenario.history
    assert history is not None
    if not (processes := Events(spec.schema).processes):
        return
    steps, worths = torch.arange(1, max(samples.steps, spec.steps) + 1), []
    for process in processes:
        state = process.begin(steps[:1], history.rows[None, :, process.position])
        worths.append(process.worth(state.expand_as(steps), steps - 1, must_end=True).amax(1))
    worth = torch.stack(worths).amin(0)
    can_end = worth > Process.GOES_ON
    if not is_asked and spec.has_lengths and can_end.any():
        counts = torch.full((len(steps),), 1e-9) / steps  # if no real case goes on, few rows more
        for _, length, count in (group for group in spec.groups if group[1] > history.length):
            counts[length - history.length - 1] += count
        drawn = torch.multinomial(counts * can_end, samples.count, True, generator=samples.rng)
        samples.steps, samples.lengths = int(drawn.max()) + 1, drawn + 1
        samples.scenario = samples.scenario._replace(must_end=True)
    elif (most := int((worth >= Process.GOES_ON).sum())) < samples.steps:
        raise UserError(
            f"By the rules of the data's events, at most {most:,} row(s) can follow this history, "
            f"not {samples.steps:,}. Ask for a shorter length."
        )

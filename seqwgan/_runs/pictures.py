"""The steps at which a run draws samples, and those that TensorBoard's slider has room for."""

from seqwgan._config.schema import Config

_SLIDER = 10  # pictures of one tag. Of more, the server drops some at random.
# Shares of the run. Samples change fastest at first, so the pictures are closer together there.
_SHARES = (0.03, 0.08, 0.15, 0.24, 0.35, 0.48, 0.63, 0.8, 1)


def default_steps(config: Config) -> set[int]:
    """After step 0."""
    return {max(n, round(share * config.train.steps)) for n, share in enumerate(_SHARES, 1)}


def kept_steps(drawn: list[int], config: Config, step: int) -> list[int]:
    """Of those `drawn` before a resume at `step`: evenly spaced ones, from the first."""
    coming = sum(step < each <= config.train.steps for each in default_steps(config))
    if config.log.samples_every is not None or (room := _SLIDER - coming) >= len(drawn):
        return drawn
    return [drawn[round(k * (len(drawn) - 1) / max(room - 1, 1))] for k in range(room)]

"""Resampling and filtering of signals, (B, F, T). Places are (B, K), or (1, K) for all alike."""

import math
from typing import Any

import torch
from torch import Tensor


def at(x: Tensor, steps: Tensor) -> Tensor:
    if x.is_cpu:  # the backward pass of gather is repeatable only there
        return x.gather(2, steps[:, None].expand(x.shape[0], x.shape[1], -1))
    return x.mT[torch.arange(len(x), device=x.device)[:, None], steps].mT


def linear(x: Tensor, places: Tensor) -> Tensor:
    last = x.shape[2] - 1
    before = places.detach().floor().clamp(0, last).long()
    first = at(x, before)
    return first + (places - before)[:, None] * (at(x, (before + 1).clamp(max=last)) - first)


def cubic(x: Tensor, places: Tensor, last: Tensor | int) -> Tensor:
    """Catmull-Rom's spline, which reads no step beyond `last`."""
    before = places.detach().floor().long()
    share, end = (places - before)[:, None], torch.as_tensor(last, device=x.device)
    a, b, c, d = (at(x, (before + k).clamp(min=0).minimum(end)) for k in (-1, 0, 1, 2))
    bend = 2 * a - 5 * b + 4 * c - d + share * (3 * (b - c) + d - a)
    return b + share / 2 * (c - a + share * bend)


def progress(lengths: Tensor, steps: int) -> Tensor:
    """(B, steps), from 0 to 1 within each length."""
    return (torch.arange(steps, device=lengths.device) / (lengths[:, None] - 1).clamp(min=1)).clamp(
        max=1
    )


def stretched(x: Tensor, lengths: Tensor, steps: int) -> Tensor:
    """Each signal at the same number of steps."""
    last = lengths[:, None] - 1
    return cubic(x, torch.linspace(0, 1, steps, device=x.device) * last, last)


def smoothed(x: Tensor, lengths: Tensor) -> Tensor:
    """By a binomial filter of five taps."""
    steps, last = torch.arange(x.shape[2], device=x.device)[None], lengths[:, None] - 1
    for _ in range(2):
        x = (at(x, (steps - 1).clamp(min=0)) + 2 * x + at(x, (steps + 1).minimum(last))) / 4
    return x


def spectrum(x: Tensor) -> Tensor:
    """(..., T + 1), of the signal and its mirror image, which have no jump between them."""
    return torch.fft.rfft(torch.cat((x, x.flip(-1)), -1))


def power(x: Tensor) -> Tensor:
    """White noise has its variance at each frequency."""
    return torch.view_as_real(spectrum(x)).square().sum(-1) / (2 * x.shape[-1])


def bands(steps: int, count: int) -> Tensor:
    """(count, steps + 1): triangles that add up to 1, evenly spaced in octaves."""
    octaves = (torch.arange(steps + 1).clamp(min=2) / 2).log()
    places = octaves * (count - 1) / max(math.log(steps / 2), 1e-3)
    return (1 - (places - torch.arange(count)[:, None]).abs()).clamp(min=0)


def filtered(x: Tensor, gains: Tensor) -> Tensor:
    """`gains` are (..., T + 1), and get no gradient. If x has one, its shape must not grow."""
    return _Filter.apply(torch.cat((x, x.flip(-1)), -1), gains)[..., : x.shape[-1]]


class _Filter(torch.autograd.Function):
    """A circular filter. It is a function of its own since ONNX has no complex numbers."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gains: Tensor) -> Tensor:
        ctx.gains = gains
        return torch.fft.irfft(torch.fft.rfft(x) * gains)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        return _Filter.apply(dy, ctx.gains), None

    @staticmethod
    def symbolic(g: Any, x: Any, gains: Any) -> Any:
        def numbers(*values: int) -> Any:
            return g.op("Constant", value_t=torch.tensor(values))

        def transformed(rows: Any, parts: int, **options: int) -> Any:
            size = g.op("Concat", numbers(-1), steps, numbers(parts), axis_i=0)
            return g.op("DFT", g.op("Reshape", rows, size), axis_i=1, **options)

        last, steps = numbers(-1), g.op("Shape", x, start_i=-1)
        mirror = g.op("Slice", gains, numbers(-2), numbers(0), last, last)
        gains = g.op("Unsqueeze", g.op("Concat", gains, mirror, axis_i=-1), last)
        shape = g.op("Concat", g.op("Shape", x), numbers(2), axis_i=0)
        product = g.op("Mul", g.op("Reshape", transformed(x, 1), shape), gains)
        result = g.op("Reshape", transformed(product, 2, inverse_i=1), g.op("Shape", product))
        return g.op("Squeeze", g.op("Slice", result, numbers(0), numbers(1), last), last)

"""Each sample's own gradient, from one backward pass over the whole batch, penalty included."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from seqwgan.models.rnn._tape import TAPE, Factors, Tape

_ROUNDING = 16  # times a dtype's epsilon: what an inner product of two rows may be off by


class PerSampleGradients:
    """`norms`, (B,), are over all trained parameters together."""

    def __init__(self, gradients: Sequence["Tensor | _Factored"]) -> None:
        """One for each parameter. A tensor has the samples along its first axis."""
        self._gradients = gradients
        squares = [
            torch.linalg.vector_norm(each.reshape(len(each), -1), dim=1).square()
            if isinstance(each, Tensor)
            else each.squared_norms()
            for each in gradients
        ]
        self.norms: Tensor = torch.stack(squares).sum(0).sqrt()

    def clipped_sum(self, max_norm: float) -> list[Tensor]:
        """For each trained parameter, the sum of the samples' gradients, each cut to that norm.

        A sample whose gradient is not finite adds nothing.
        """
        weights = (max_norm / self.norms).clamp(max=1).nan_to_num(0)
        clean = torch.Tensor.detach if self.norms.isfinite().all() else torch.nan_to_num
        return [
            torch.tensordot(weights, clean(each), 1)
            if isinstance(each, Tensor)
            else each.weighted_sum(weights, clean)
            for each in self._gradients
        ]


class _Factored:
    """The gradients of a matrix that has multiplied few rows of each sample, as factors."""

    def __init__(self, left: Tensor, right: Tensor) -> None:
        self._left, self._right = left, right  # (rows of a sample, B, some width)

    def squared_norms(self) -> Tensor:
        """Where the rows' terms cancel, rounding must not make a norm too small."""
        left, right = (x.transpose(0, 1) @ x.permute(1, 2, 0) for x in (self._left, self._right))
        terms = left * right
        sizes = terms.diagonal(dim1=1, dim2=2).sqrt().sum(1).square()
        return terms.sum((1, 2)).clamp(min=0) + _ROUNDING * torch.finfo(terms.dtype).eps * sizes

    def weighted_sum(self, weights: Tensor, clean: Callable[[Tensor], Tensor]) -> Tensor:
        left = clean(self._left) * weights[:, None]
        return left.flatten(0, 1).T @ clean(self._right).flatten(0, 1)


def per_sample_gradients(
    model: nn.Module, losses: Callable[[], Tensor], samples: int, *, check: bool = True
) -> PerSampleGradients:
    """The gradient of each sample's loss in the model's trained parameters.

    Args:
        model: Its trained layers are ours, `nn.Linear`, `nn.Embedding` or `nn.LayerNorm`.
        losses: Runs the model, and returns (B,). They may hold a gradient penalty. A layer may be
            given several batches at once, one after another.
        samples: B.
        check: Makes sure that each row is put down to its own sample, by one more backward pass.
            It can be left out once it has passed for the model and its loss.
    """
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    tape = Tape(samples, list(trained.values()))
    token = TAPE.set(tape)
    try:
        with torch.enable_grad(), _Taping(tape):
            found = losses()
    finally:
        TAPE.reset(token)
    if check and found.shape != (samples,):
        raise ValueError(f"losses must return shape ({samples},), not {tuple(found.shape)}")
    if check:
        is_left_out = torch.randperm(samples, generator=torch.Generator()) < samples // 2
        some = _backward(found[~is_left_out].sum(), trained, tape, again=True)
        if some.norms[is_left_out].any():
            raise ValueError(
                "One sample's loss reaches the rows of another. The model mixes the batch, or a "
                "layer's input lacks the batch as its first axis."
            )
    return _backward(found.sum(), trained, tape, again=False)


def _backward(
    loss: Tensor, trained: dict[str, nn.Parameter], tape: Tape, *, again: bool
) -> PerSampleGradients:
    tape.is_open, tape.factors = True, {each: [] for each in trained.values()}
    missed = torch.autograd.grad(
        loss, list(trained.values()), retain_graph=again, allow_unused=True
    )
    for name in (name for name, grad in zip(trained, missed, strict=True) if grad is not None):
        raise ValueError(
            f"{name} has no per-sample gradient. Only seqwgan's recurrent layers (without "
            "proj_size), nn.Linear, nn.Embedding and nn.LayerNorm have, each on its own weights."
        )
    return PerSampleGradients([_gradients(*each, tape.samples) for each in tape.factors.items()])


def _gradients(weight: Tensor, factors: list[Factors], samples: int) -> Tensor | _Factored:
    lefts = [left.unflatten(0, (-1, samples)) for left, _ in factors]
    rights = [right.unflatten(0, (-1, samples)) for _, right in factors if right is not None]
    if not rights:
        total = sum((left.sum(0) for left in lefts), weight.new_zeros(samples, weight.numel()))
        return total.view(samples, *weight.shape)
    if sum(map(len, lefts)) * sum(weight.shape) < weight.numel():
        return _Factored(torch.cat(lefts), torch.cat(rights))
    first, *others = (
        (a.permute(1, 2, 0), b.transpose(0, 1)) for a, b in zip(lefts, rights, strict=True)
    )
    total = torch.bmm(*first)
    for pair in others:
        total.baddbmm_(*pair)
    return total


class _Product(torch.autograd.Function):
    """`linear`, or with `is_back` its backward pass. Each is the other's gradient."""

    @staticmethod
    def forward(
        ctx: Any, tape: Tape, is_back: bool, x: Tensor, weight: Tensor, bias: Any
    ) -> Tensor:
        ctx.save_for_backward(x)
        ctx.parts = tape, is_back, weight, bias
        return functional.linear(x, weight.T if is_back else weight, bias)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x,), (tape, is_back, weight, bias) = ctx.saved_tensors, ctx.parts
        tape.add(weight, *((x, dy) if is_back else (dy, x)))
        tape.add(bias, dy)
        dx = (
            _Product.apply(tape, not is_back, dy, weight, None) if ctx.needs_input_grad[2] else None
        )
        return None, None, dx, None, None


class _Rows(torch.autograd.Function):
    """Some rows of a table or, without `which`, all of a parameter for each of so many rows."""

    @staticmethod
    def forward(ctx: Any, tape: Tape, weight: Tensor, which: Tensor | None, rows: int) -> Tensor:
        ctx.parts = tape, weight, which
        return weight.flatten().repeat(rows, 1) if which is None else weight[which]

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[None, ...]:
        tape, weight, which = ctx.parts
        chosen = () if which is None else (functional.one_hot(which, len(weight)).to(dy),)
        tape.add(weight, *chosen, dy)
        return (None,) * 4


class _Taping(TorchFunctionMode):
    """Replaces torch's layers on trained parameters. Any other use leaves a gradient behind."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape
        self._layers: dict[Any, Callable[..., Tensor | None]] = {
            functional.linear: self._linear,
            functional.embedding: self._embedding,
            functional.layer_norm: self._layer_norm,
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        layer, kwargs = self._layers.get(func), kwargs or {}
        found = layer(*args, **kwargs) if layer and torch.is_grad_enabled() else None
        return func(*args, **kwargs) if found is None else found

    def _takes(self, *weights: Tensor | None) -> bool:
        trained = [each for each in weights if each is not None and each.requires_grad]
        return bool(trained) and all(each in self._tape.factors for each in trained)

    def _by_rows(self, x: Tensor, axes: int, layer: Callable[[Tensor], Tensor]) -> Tensor:
        """Applies it with the first so many `axes` as one, on which the batch changes fastest."""
        batch = int(axes > 1 and len(x) % self._tape.samples > 0)
        self._tape.check_rows(x.shape[batch])
        x = x.movedim(batch, axes - 1)
        return layer(x.flatten(0, axes - 1)).unflatten(0, x.shape[:axes]).movedim(axes - 1, batch)

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        if not self._takes(weight, bias):
            return None
        parts = self._tape, False
        return self._by_rows(
            input, input.dim() - 1, lambda x: _Product.apply(*parts, x, weight, bias)
        )

    def _embedding(
        self, input: Tensor, weight: Tensor, padding_idx: int | None = None, **rest: Any
    ) -> Tensor | None:
        if not self._takes(weight) or rest.get("max_norm") or rest.get("scale_grad_by_freq"):
            return None
        y = self._by_rows(
            input, input.dim(), lambda x: _Rows.apply(self._tape, weight, x.long(), 0)
        )
        return y if padding_idx is None else y.detach().where(input[..., None] == padding_idx, y)

    def _layer_norm(
        self,
        input: Tensor,
        shape: Sequence[int],
        weight: Any = None,
        bias: Any = None,
        eps: float = 1e-5,
    ) -> Tensor | None:
        if not self._takes(weight, bias):
            return None

        def scaled(x: Tensor) -> Tensor:
            x = functional.layer_norm(x, shape, eps=eps)
            x = x * _Rows.apply(self._tape, weight, None, len(x)).view_as(x)
            return x if bias is None else x + _Rows.apply(self._tape, bias, None, len(x)).view_as(x)

        return self._by_rows(input, input.dim() - len(shape), scaled)

"""Writes a generator's later rows as the integers and reals that program.h reads."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan.data.rules import Process
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator
from seqwgan.models.autoregressive.grid import FAR
from seqwgan.models.autoregressive.masks import PROCESS_WEIGHT
from seqwgan.models.autoregressive.mixture import IMPOSSIBLE
from seqwgan.models.autoregressive.numbers import FEATURES
from seqwgan.models.autoregressive.roll_out import State
from seqwgan.models.rnn import LSTM

Term = tuple[int, Tensor]  # the first slot that it reads, and its weights (outputs, inputs)


class _Writer:
    """It works in numpy, whose calls cost less, since training writes a program at every step."""

    def __init__(self, panel: int, dtype: torch.dtype) -> None:
        self.code: list[int] = []
        self._parts: list[tuple[int, np.ndarray]] = []  # each with its place
        self.scalars: list[float] = []  # they come after the tensors
        self._scalar_places: list[int] = []
        self._panel, self._dtype, self._size = panel, dtype, 0

    def padded(self, size: int) -> int:
        return -(-size // self._panel) * self._panel

    def integers(self, *values: int) -> None:
        self.code += map(int, values)

    def listed(self, values: Sequence[int]) -> None:
        self.integers(len(values), *values)

    def each(self, items: Iterable[Any], write: Callable[[Any], None]) -> None:
        self.code.append(len(items := list(items)))
        for item in items:
            write(item)

    def tensors(self, *values: Tensor) -> None:
        for x in values:
            self._array(x.numpy(force=True))

    def _array(self, x: np.ndarray) -> None:
        self.code.append(self._size)
        self._parts.append((self._size, x.ravel()))
        self._size += self.padded(x.size)

    def reals(self, *values: float | Tensor) -> None:
        for value in values:
            self._scalar_places.append(len(self.code))
            self.code.append(len(self.scalars))
            self.scalars.append(float(value))

    def linear(self, target: int, bias: Tensor, *terms: Term) -> None:
        """Terms whose weights are all zero are left out."""
        self.integers(target, bias.numel())
        self.tensors(bias)
        arrays = ((source, weights.numpy(force=True)) for source, weights in terms)
        self.each((term for term in arrays if term[1].any()), lambda term: self._term(*term))

    def _term(self, source: int, weights: np.ndarray) -> None:
        outputs, inputs = weights.shape
        padded = np.zeros((self.padded(outputs), inputs), weights.dtype)
        padded[:outputs] = weights
        self.integers(source, inputs)
        self._array(padded.reshape(-1, self._panel, inputs).swapaxes(1, 2))

    def finish(self) -> tuple[Tensor, Tensor]:
        code = torch.tensor(self.code)
        code[self._scalar_places] += self._size
        data = torch.zeros(self._size + len(self.scalars), dtype=self._dtype)
        cells = data.numpy()
        for place, part in (*self._parts, (self._size, np.array(self.scalars))):
            cells[place : place + len(part)] = part
        return code, data


class Program:
    """It holds a copy of the weights as they are now."""

    @torch.no_grad()
    def __init__(self, generator: AutoregressiveGenerator, panel: int) -> None:
        self._row = row = generator.next
        self._rnn = generator.rnn
        self._masks = generator.masks
        self._order = generator.order.tolist()
        self._out = out = _Writer(panel, row.to_levels.dtype)
        self.given_size, self.columns = row.given_size, len(self._order)
        self._lay_out()
        slots = self._slots
        out.integers(self.state_size, self._end, self.given_size, row.width)
        names = "before", "given", "label", "is_first", "left", "last", "blank", "values"
        out.integers(*(slots[name] for name in names))
        out.reals(FAR, IMPOSSIBLE, Process.GOES_ON, PROCESS_WEIGHT)
        out.each(range(self._rnn.num_layers), self._recurrent)
        out.each(range(len(row.categories)), self._category)
        out.each(range(len(row.numbers.codecs)), self._number)
        self.code, self.data = out.finish()
        del self._out

    def _lay_out(self) -> None:
        """Where each part of a sequence's state, and of its scratch space, begins."""
        row, hidden, layers = self._row, self._rnn.hidden_size, self._rnn.num_layers
        numbers = len(row.numbers.codecs)
        state = {"before": row.width, "features": row.width, "given": self.given_size}
        state |= {"h": layers * hidden, "c": layers * hidden}  # the last layer's come first
        state |= {"label": 1, "is_first": 1, "left": 1, "processes": len(self._masks.processes)}
        state |= {"last": numbers, "last_change": numbers, "change": numbers, "blank": numbers}
        state |= {"values": numbers, "codes": len(row.categories)}
        outputs = max(row.numbers.bias.shape[1], *(size + 1 for size in (0, *row.sizes)))
        head = row.to_levels.shape[2]
        scratch = {
            "gates": 4 * hidden,
            "state_gates": 3 * hidden * (not isinstance(self._rnn, LSTM)),
        }
        scratch |= {"first": head, "second": head, "out": outputs, "linear": 4}
        self._slots, self._end = dict[str, int](), 0
        for name, size in state.items():
            self._slots[name], self._end = self._end, self._end + size
        self.state_size = self._end = self._out.padded(self._end)
        for name, size in scratch.items():
            self._slots[name], self._end = self._end, self._end + self._out.padded(size)
        self._end += self._out.padded(1) * (self._end % 256 == 0)  # or rows would share cache sets

    def states_of(self, state: State) -> Tensor:
        """(B, state size)."""
        row, memory = state.row, state.memory
        parts = {"before": state.features, "label": row.label, "is_first": row.is_first}
        parts |= {
            "last": row.values,
            "last_change": row.change,
            "blank": row.blank,
            "codes": row.codes,
        }
        if state.progress:
            parts |= {"left": state.progress[0][None], "processes": torch.stack(state.progress[1:])}
        memory = () if memory is None else memory if isinstance(memory, tuple) else (memory,)
        parts |= {name: x.flip(0).mT for name, x in zip("hc", memory, strict=False)}
        states = self.data.new_zeros(state.features.shape[1], self.state_size)
        for name, part in parts.items():
            values = part.flatten(0, -2).T
            states[:, self._slots[name] :][:, : values.shape[1]] = values
        return states

    def _recurrent(self, layer: int) -> None:
        out, slots, size = self._out, self._slots, self._rnn.hidden_size
        names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
        w_ih, w_hh, b_ih, b_hh = (getattr(self._rnn, f"{name}_l{layer}") for name in names)
        h, c = (slots[name] + (self._rnn.num_layers - 1 - layer) * size for name in "hc")
        inputs = [(h + size, w_ih)]
        if not layer:
            inputs = list(
                zip(
                    (slots["given"], slots["before"]),
                    w_ih.tensor_split([self.given_size], 1),
                    strict=True,
                )
            )
        gates = [(slots["gates"], b_ih + b_hh, *inputs, (h, w_hh))]
        if not isinstance(self._rnn, LSTM):
            gates = [(slots["gates"], b_ih, *inputs), (slots["state_gates"], b_hh, (h, w_hh))]
        out.integers(size, h, c)
        out.each(gates, lambda each: out.linear(*each))

    def _network(
        self, place: int, own: list[Term], bias: Tensor, weight: Tensor, *more: Term
    ) -> None:
        """`own` are further terms of its first layer, and the rest is its last."""
        out, slots, layers = self._out, self._slots, self._row.networks.layers_of(place)
        context, features = layers.first.tensor_split([self.given_size + self._rnn.hidden_size], 1)
        terms = (slots["given"], context), (slots["features"] + layers.first_read, features)
        out.linear(slots["first"], layers.first_bias, *terms, *own)
        out.linear(slots["second"], layers.second_bias, (slots["first"], layers.second))
        out.linear(slots["out"], bias, (slots["first"], weight), *more)

    def _pairs(self, place: int) -> None:
        def write(pairs: Any) -> None:
            self._out.integers(self._slots["codes"] + pairs.source)
            self._out.tensors(pairs.penalties)

        self._out.each(self._masks.pairs_for(place), write)

    def _category(self, place: int) -> None:
        out, slots, row, masks = self._out, self._slots, self._row, self._masks
        codec, size, start = row.categories[place], row.sizes[place], sum(row.sizes[:place])
        out.integers(self._order[place], size, codec.levels, codec.column.static)
        out.integers(slots["codes"] + place, slots["features"] + start)
        if str(place) in row.wide:
            wide: Any = row.wide[str(place)]
            self._network(place, [], wide.level_bias, wide.to_levels[0])
        else:
            assert row.effects is not None
            effects = row.effects.of_levels(slice(place, place + 1))[0, :size, : row.width + start]
            bias, weight, shortcut = (
                x[place, [*range(size), -1]] for x in (row.level_bias, row.to_levels, row.shortcut)
            )
            more = (
                (slots["given"], shortcut),
                (slots["before"], nn.functional.pad(effects, (0, 0, 0, 1))),
            )
            self._network(place, [], bias, weight, *more)
        self._pairs(place)
        out.listed([slots["codes"] + other for other in masks.last_flags.get(place, ())])
        own = [k for k, each in enumerate(masks.processes) if each.position == self._order[place]]
        out.each(own, self._process)

    def _process(self, index: int) -> None:
        process = self._masks.processes[index]
        self._out.integers(self._slots["processes"] + index, *process.ahead.shape[::-1])
        self._out.tensors(process.following, process.allowed, process.ahead)

    def _number(self, index: int) -> None:
        out, slots, row, numbers = self._out, self._slots, self._row, self._row.numbers
        codec, grid, place = numbers.codecs[index], numbers.grid, len(row.categories) + index
        start = sum(row.sizes) + FEATURES * index
        out.integers(
            self._order[place], codec.column.static, codec.direction, slots["features"] + start
        )
        assert row.own is not None
        assert numbers.own_shortcut is not None
        bias, own = numbers.bias[index].clone(), slots["before"] + start
        bias[: numbers.excluded.shape[1]] += numbers.excluded[index]
        bias[: len(numbers.on_regression)] += numbers.corrections[index, 0]
        more = (slots["given"], numbers.shortcut[index]), (own, numbers.own_shortcut[index])
        self._network(place, [(own, row.own[index])], bias, numbers.weight[index], *more)
        self._regressions(index, start)
        centers = torch.cat(
            (numbers.on_regression, *(x[0] for x in numbers.centers(slice(index, index + 1)))), 1
        )
        out.each(centers.tolist(), lambda each: out.reals(*each))
        self._pairs(place)
        for others in (codec.at_least, codec.at_most):
            out.listed([self._order.index(other) - len(row.categories) for other in others])
        out.integers(grid.masses.shape[1], numbers.has_ramps, len(codec.lattice))
        out.tensors(grid.masses[index], grid.lattice[index], grid.borders[index])
        out.reals(
            *self._facts[index], *(codec.limits or (-FAR, FAR)), numbers.corrections[index, 1]
        )

    @functools.cached_property
    def _facts(self) -> list[list[float]]:
        """Of each number."""
        numbers, grid = self._row.numbers, self._row.numbers.grid
        facts = [
            grid.mean,
            grid.scale,
            grid.spacing,
            grid.origin,
            grid.step,
            grid.lower,
            grid.upper,
        ]
        facts += [grid.least, grid.greatest, grid.turn, numbers.margins(), numbers.least_scales()]
        return torch.cat(facts, 1)[..., 0].tolist()

    def _regressions(self, index: int, start: int) -> None:
        out, slots, row, numbers = self._out, self._slots, self._row, self._row.numbers
        assert numbers.second is not None
        both, count = (numbers.regression, numbers.second), len(numbers.codecs)
        drifts = numbers.drifts[index]
        moves = nn.functional.pad(drifts[:-1], (0, 3 * count))
        slopes = torch.stack([*(each.slopes[index] for each in both), 0 * moves, moves])
        drivers, rest = slopes.tensor_split([slopes.shape[1] - 3 * count], 1)
        terms = [
            (slots["h"] - drivers.shape[1], drivers),
            (slots["last"], rest[:, : 2 * count + index]),
        ]
        if row.effects is not None:
            effects = row.effects.of_numbers(slice(index, index + 1))[0, 0, : row.width + start]
            terms.append((slots["before"], nn.functional.pad(effects[None], (0, 0, 2, 1))))
        out.linear(slots["linear"], nn.functional.pad(drifts[-1:], (3, 0)), *terms)
        for each in both:
            out.tensors(each.intercept[index])
            out.reals(*each.errors[index, :, 0].tolist())

"""Records a function's operations once, and replays them on the same memory, as a CUDA graph does.

On small networks, Python, autograd and views take half of a step. A replay has none of them.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar, cast

import torch
from torch import Tensor, UntypedStorage
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from seqwgan.models.products import bound_product
from seqwgan.models.rnn import Recorder

_T = TypeVar("_T")
_MAX_BYTES = 1 << 28  # of a recording, as larger work gains little. A function keeps twice that.
_VARYING = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.nondeterministic_seeded,
}
# Only these are given `out=`. With it, batch norm is wrong on a transposed input, and losses warn.
_PLAIN = {torch.Tag.core, torch.Tag.pointwise, torch.Tag.reduction, torch.Tag.generated}
_aten = torch.ops.aten
_CONSTANTS = {_aten.ones_like, _aten.zeros_like, _aten.new_zeros, _aten.zeros}
_CONSTANTS |= {_aten.scalar_tensor, _aten.arange}
_ARITHMETIC = _aten.add, _aten.sub, _aten.mul, _aten.div, _aten.neg, _aten.exp, _aten.log, _aten.abs
_COPIES = _aten.clone.default, _aten._to_copy.default
_PACKING = torch._pack_padded_sequence, torch._pad_packed_sequence
_READS = Tensor.tolist, Tensor.numpy, Tensor.__array__, *_PACKING
_SPLITS = torch.tensor_split, Tensor.tensor_split
_FROM_LISTS = torch.tensor, torch.as_tensor, Tensor.new_tensor


class _UnrepeatableError(Exception):
    pass


class _Recording(NamedTuple):
    inputs: list[Any]
    calls: list[Callable[[], object]]
    outputs: Any
    bytes: int


class Recorded(Generic[_T]):
    """Returns what `function` does, in tensors that the next call overwrites.

    The function must depend on and change nothing but tensors: those in its arguments, and others
    that stay at their addresses. If it reads a value or has torch draw a number, it is run as
    usual, as it is on any device but the CPU.
    """

    def __init__(self, function: Callable[..., _T]) -> None:
        self._function = function
        self._recordings: dict[Any, _Recording | None] = {}  # the last used comes last

    def __call__(self, *inputs: Any) -> _T:
        leaves, layout = pytree.tree_flatten(inputs)
        if not all(x.is_cpu for x in leaves if torch.is_tensor(x)):
            return self._function(*inputs)
        key = torch.get_num_threads(), *(x.shape if torch.is_tensor(x) else x for x in leaves)
        kept = self._recordings
        kept[key] = recording = kept.pop(key) if key in kept else self._record(leaves, layout)
        if recording is None:
            return self._function(*inputs)
        while sum(each.bytes for each in kept.values() if each) > 2 * _MAX_BYTES:
            del kept[next(old for old in kept if kept[old])]
        for own, given in zip(recording.inputs, leaves, strict=True):
            if torch.is_tensor(own):
                own.copy_(given)
        with torch.no_grad():
            for call in recording.calls:
                call()
        return cast("_T", recording.outputs)

    def _record(self, leaves: list[Any], layout: pytree.TreeSpec) -> _Recording | None:
        held = [x.clone() if torch.is_tensor(x) else x for x in leaves]
        try:
            with _Recorder() as recorder, _NoReading():
                outputs = self._function(*pytree.tree_unflatten(held, layout))
        except _UnrepeatableError:
            return None
        return _Recording(held, recorder.calls, outputs, recorder.bytes)


class _NoReading(TorchFunctionMode):
    """These ways to a tensor's values pass by the dispatcher, and so by the recorder."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        lists = [x for x in args if not torch.is_tensor(x)] if func in _FROM_LISTS else []
        places = (args[1:], kwargs) if func in _SPLITS else ()
        if func in _READS or pytree.tree_any(torch.is_tensor, (lists, places)):
            raise _UnrepeatableError
        return func(*args, **(kwargs or {}))


class _Recorder(Recorder):
    """Results go to blocks of its own. A block serves again once the function has dropped what it
    held, so a replay needs no more memory than a plain call, and stays in the CPU's caches."""

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, UntypedStorage] = {}  # by address
        self._idle: dict[int, list[UntypedStorage]] = {}  # by size
        self._changed: dict[int, tuple[UntypedStorage, UntypedStorage]] = {}  # and what it held

    def __exit__(self, *error: Any) -> None:
        """Undoes changes to what was there before, such as a norm's statistics: a call follows."""
        super().__exit__(*error)
        for memory, before in self._changed.values():
            memory.copy_(before)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is _aten.lift_fresh.default:  # a constant, which later operations might change
            func = _aten.clone.default
        varies = _VARYING & set(func.tags) and not _indexes_by_place(func, args)
        # oneDNN's LSTM keeps what its gradient needs only under autograd.
        if varies or func is _aten.mkldnn_rnn_layer.default or self.bytes > _MAX_BYTES:
            raise _UnrepeatableError
        is_writing = func._schema.is_mutable and torch.Tag.inplace_view not in func.tags
        if is_writing or func is _aten.native_batch_norm.default:  # which does not say so
            for x in pytree.tree_leaves((args, kwargs)):
                if (at := _memory_of(x)) and at not in self._blocks and at not in self._changed:
                    self._changed[at] = x.untyped_storage(), x.untyped_storage().clone()
        result = func(*args, **(kwargs or {}))
        args, kwargs = pytree.tree_map_only(Tensor, self._alias, (args, kwargs or {}))
        given = {0, *map(_memory_of, pytree.tree_leaves((args, kwargs)))}
        if is_writing:
            self.calls.append(functools.partial(func, *args, **kwargs))
        elif made := [x for x in pytree.tree_leaves(result) if _memory_of(x) not in given]:
            for x in made:
                self._move_to_block(x)
            if "empty" not in func.__name__:
                outs = pytree.tree_map_only(Tensor, self._alias, pytree.tree_leaves(result))
                self.calls.append(_writing_to(outs, func, args, kwargs))
        return result

    def _move_to_block(self, x: Tensor) -> None:
        own = x.untyped_storage()
        idle = self._idle.setdefault(size := 1 << (own.nbytes() - 1).bit_length(), [])
        block = idle.pop() if idle else UntypedStorage(size)
        self.bytes += size * (block.data_ptr() not in self._blocks)
        self._blocks[block.data_ptr()] = block
        lent = block[: own.nbytes()].copy_(own)
        weakref.finalize(lent, idle.append, block).atexit = False
        x.set_(lent, x.storage_offset(), x.shape, x.stride())

    def _alias(self, x: Tensor) -> Tensor:
        """It keeps its shape whatever becomes of `x`, and does not keep a block from serving."""
        if (block := self._blocks.get(_memory_of(x))) is None:
            return x.detach()
        return x.data.set_(block, x.storage_offset(), x.shape, x.stride())


def _indexes_by_place(func: Any, args: Any) -> bool:
    """Only a mask makes the result's size vary."""
    return func is _aten.index.Tensor and all(x is None or x.dtype is torch.long for x in args[1])


def _memory_of(x: Any) -> int:
    is_held = torch.is_tensor(x) and not x._is_zerotensor()
    return x.untyped_storage().data_ptr() if is_held else 0


def _writing_to(
    outs: list[Any], func: Any, args: Any, kwargs: dict[str, Any]
) -> Callable[[], object]:
    if product := bound_product(func, args, kwargs, outs[0]):
        return product
    if func in _COPIES:
        return functools.partial(outs[0].copy_, args[0])
    if func.overloadpacket in _CONSTANTS:
        return functools.partial(outs[0].copy_, outs[0].clone())
    if func is _aten.slice_backward.default:  # which would make its zeros elsewhere, and copy them
        part = _aten.slice(outs[0], *args[2:])
        return lambda: (outs[0].zero_(), part.copy_(args[0]))
    if func.overloadpacket in _ARITHMETIC:  # torch's function is far quicker than its operator
        plain = getattr(torch, func.overloadpacket.__name__)
        return functools.partial(plain, *args, **kwargs, out=outs[0])
    own = [(x.name, x.type) for x in func._schema.arguments]
    for other in (getattr(func.overloadpacket, name) for name in func.overloadpacket.overloads()):
        arguments = other._schema.arguments
        names = [x.name for x in arguments if x.is_out]
        is_alike = own == [(x.name, x.type) for x in arguments if not x.is_out]
        if (
            is_alike
            and (_PLAIN & {*func.tags, *other.tags} or func is _aten.leaky_relu_backward.default)
            and len(names) == len(outs) == len(func._schema.returns)
            and all(map(torch.is_tensor, outs))
        ):
            return functools.partial(other, *args, **kwargs, **dict(zip(names, outs, strict=True)))

    def copying() -> None:
        for out, found in zip(outs, pytree.tree_leaves(func(*args, **kwargs)), strict=True):
            if out is not None:
                out.copy_(found)

    return copying

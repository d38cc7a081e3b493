"""Turns the torch.nn recurrent layers of an existing model into ours."""

import functools
import warnings
from typing import Any, SupportsIndex, TypeVar

from torch import jit, nn
from torch.nn.utils import parametrize

from seqwgan.models.rnn._backends import check_name
from seqwgan.models.rnn._layers import GRU, LSTM, RNN, FusedRNNBase

_Model = TypeVar("_Model", bound=nn.Module)
_FUSED: dict[type, type] = {nn.LSTM: LSTM, nn.GRU: GRU, nn.RNN: RNN}


def convert(model: _Model, *, backend: str = "auto") -> _Model:
    """Make every `torch.nn.LSTM`, `GRU` and `RNN` in `model` ours, in place, and return `model`.

    Only each layer's class changes, so its Parameter objects, hooks, mode and sharing stay as they
    are. One warning names the recurrent layers that had to be left alone, or says that there
    was nothing to convert.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert takes a torch.nn.Module, not {type(model).__name__}")
    check_name(backend)
    left, fused = [], 0
    for name, module in model.named_modules():
        if isinstance(module, FusedRNNBase):
            fused += 1
        elif not _is_recurrent(module):
            continue
        elif obstacle := _obstacle(module):
            left.append(f"{name or 'the model'} ({type(module).__name__}) {obstacle}")
        else:
            module.__class__ = _fused_class_of(module)
            module.backend = backend
            fused += 1
    if left:
        outcome = "left these alone" if fused else "converted nothing. It left these alone"
        warnings.warn(f"seqwgan.convert {outcome}: {'; '.join(left)}", stacklevel=2)
    elif not fused:
        warnings.warn(
            f"seqwgan.convert converted nothing: {type(model).__name__} has no torch.nn.LSTM, GRU "
            "or RNN among its submodules. A layer in a plain list or dict is not a submodule.",
            stacklevel=2,
        )
    return model


def _is_recurrent(module: nn.Module) -> bool:
    if isinstance(module, jit.ScriptModule):
        return hasattr(module, "weight_hh_l0") or hasattr(module, "weight_hh_l0_orig")
    return isinstance(module, nn.RNNBase | nn.RNNCellBase)


def _obstacle(module: nn.Module) -> str | None:
    if isinstance(module, jit.ScriptModule):
        return "is TorchScript: convert the model it was made from"
    if isinstance(module, nn.RNNCellBase):
        return "is a single step, and only a whole sequence can be fused: use LSTM, GRU or RNN"
    stock = next((cls for cls in _FUSED if isinstance(module, cls)), None)
    if stock is None:
        return "is not an LSTM, GRU or RNN"
    if "forward" in vars(module) or type(module).forward is not stock.forward:  # type: ignore[attr-defined]
        return f"has its own forward: derive it from seqwgan.{stock.__name__}"
    for name in sorted(vars(FusedRNNBase).keys() - set(dir(stock))):
        if not name.startswith("__") and hasattr(module, name):
            return f"has an attribute `{name}`, which seqwgan.{stock.__name__} needs for itself"
    return None


def _fused_class_of(module: nn.Module) -> type:
    cls: type = type(module)
    if parametrize.is_parametrized(module):
        # torch made this class to hold the parametrized weights, and will look for one base.
        return type(cls.__name__, (_fused_class(cls.__bases__[0]),), dict(vars(cls)))
    return _fused_class(cls)


@functools.cache
def _fused_class(cls: type) -> type:
    if cls in _FUSED:
        return _FUSED[cls]

    def reduce(self: nn.Module, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _blank, (cls,), self.__getstate__()  # pickle cannot find this class by name

    fused = next(ours for stock, ours in _FUSED.items() if issubclass(cls, stock))
    return type(cls.__name__, (cls, fused), {"__reduce_ex__": reduce, "__module__": cls.__module__})


def _blank(cls: type) -> Any:
    return object.__new__(_fused_class(cls))

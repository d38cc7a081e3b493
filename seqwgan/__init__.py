"""A WGAN-GP for sequences, on recurrent layers whose higher derivatives are exact and fast.

The names in `__all__` are the public interface. Modules that start with an underscore are private.
"""

import importlib as _importlib
import typing as _typing
from pathlib import Path as _Path

# In a clone, models/, losses/, data/ and configs/ are linked in from the folder above. A zip
# download or a Windows checkout loses the links.
if not (_Path(__file__).parent / "models").is_dir():
    __path__.append(str(_Path(__file__).parents[1]))

if _typing.TYPE_CHECKING:
    from seqwgan._api import evaluate, export, fill, fit, load
    from seqwgan._sampling.sampler import Sampler
    from seqwgan._sampling.samples import Samples
    from seqwgan.losses import (
        GradientPenalty,
        HingeLoss,
        Loss,
        RelativisticLoss,
        WassersteinLoss,
        gradient_penalty,
    )
    from seqwgan.models.own_networks import NetworkSpec
    from seqwgan.models.rnn import (
        GRU,
        LSTM,
        RNN,
        BackendUnavailableError,
        PerSampleGradients,
        convert,
        empty_cache,
        per_sample_gradients,
    )

__version__ = "0.4.0"
__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BackendUnavailableError",
    "GradientPenalty",
    "HingeLoss",
    "Loss",
    "NetworkSpec",
    "PerSampleGradients",
    "RelativisticLoss",
    "Sampler",
    "Samples",
    "WassersteinLoss",
    "convert",
    "empty_cache",
    "evaluate",
    "export",
    "fill",
    "fit",
    "gradient_penalty",
    "load",
    "per_sample_gradients",
]

# They are imported on first use, the quickest first. So the layers alone need no more than torch.
_HOMES = ("models.rnn", "losses", "models.own_networks", "_sampling.sampler", "_api")


def __getattr__(name: str) -> _typing.Any:
    if name in ("data", "losses", "models"):
        return _importlib.import_module(f"seqwgan.{name}")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := _importlib.import_module(f"seqwgan.{home}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'seqwgan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""Recurrent layers with exact higher derivatives. They import nothing else of seqwgan."""

from seqwgan.models.rnn._backends import select as select_backend
from seqwgan.models.rnn._backends.cpp.binding import torch_parallel_for
from seqwgan.models.rnn._backends.cpp.build import load_library
from seqwgan.models.rnn._backends.cpp.memory import empty_cache
from seqwgan.models.rnn._backends.interface import BackendUnavailableError
from seqwgan.models.rnn._convert import convert
from seqwgan.models.rnn._layers import GRU, LSTM, RNN

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BackendUnavailableError",
    "convert",
    "empty_cache",
    "load_library",
    "select_backend",
    "torch_parallel_for",
]

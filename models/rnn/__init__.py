"""Recurrent layers with exact higher derivatives. They import nothing else of seqwgan."""

from seqwgan.models.rnn._backends import select as select_backend
from seqwgan.models.rnn._backends.cpp.binding import torch_parallel_for
from seqwgan.models.rnn._backends.cpp.build import load_library
from seqwgan.models.rnn._backends.cpp.memory import empty_cache
from seqwgan.models.rnn._backends.interface import BackendUnavailableError
from seqwgan.models.rnn._context import Recorder
from seqwgan.models.rnn._convert import convert
from seqwgan.models.rnn._layers import GRU, LSTM, RNN
from seqwgan.models.rnn._per_sample import PerSampleGradients, per_sample_gradients

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BackendUnavailableError",
    "PerSampleGradients",
    "Recorder",
    "convert",
    "empty_cache",
    "load_library",
    "per_sample_gradients",
    "select_backend",
    "torch_parallel_for",
]

"""The machine's multiply-add peak, from which the floor of a piece of work follows."""

import ctypes
import functools
import subprocess
import tempfile
import time
from pathlib import Path

from seqwgan.models.rnn._backends.cpp import binding, build

_ROUNDS = 5_000_000


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".cpp"), f"{folder}/peak.so"
        options = [*build.flags_for_this_cpu(), "-I", str(build.SOURCES)]
        subprocess.run([*build.find_compiler(), *options, str(source), "-o", built], check=True)
        library = ctypes.CDLL(built)
    library.burn.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
    library.burn.restype = ctypes.c_int64
    return library


def peak_rate(threads: int) -> float:
    """Floating-point operations a second, right now."""
    burn, start = _library().burn, time.perf_counter()
    return burn(binding.torch_parallel_for(), threads, _ROUNDS) / (time.perf_counter() - start)

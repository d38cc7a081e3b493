"""Compiles the kernels on first use and keeps them in the user's cache."""

import contextlib
import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from filelock import FileLock

from seqwgan.models.rnn._backends.interface import BackendUnavailableError
from seqwgan.models.rnn._context import in_new_thread

SOURCES = Path(__file__).parent
_FLAGS = (
    # These come after any flags in CXX, and undo those that let the compiler change a result.
    *("-fno-fast-math", "-fno-unsafe-math-optimizations", "-fno-finite-math-only"),
    *("-std=c++17", "-O2", "-ffp-contract=fast", "-fno-strict-aliasing"),
    *("-shared", "-fPIC", "-fvisibility=hidden", "-pthread"),
)
# Named outright, never -march=native: a build then runs on any CPU that would choose the same
# flags, and the flags are part of its name in the cache. NEON needs none.
_INSTRUCTION_SETS = {
    "AVX512": ("-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma", "-mtune=skylake-avx512"),
    "AVX2": ("-mavx2", "-mfma", "-mtune=haswell"),
}
_BFLOAT16 = ("-mavx512bw", "-mavx512bf16", "-DSEQWGAN_BFLOAT16")
_CELL_TYPES = {"lstm": "Lstm", "gru": "Gru", "rnn_tanh": "Tanh", "rnn_relu": "Relu"}
REAL_TYPES = {torch.float32: "float", torch.float64: "double"}
Trial = Callable[[ctypes.CDLL], str | None]  # says what a library gets wrong, if anything


def load_kernel(
    cell: str, dtype: torch.dtype, trial: Trial, *, bfloat16: bool = False
) -> ctypes.CDLL:
    flags = [f"-DSEQWGAN_CELL={_CELL_TYPES[cell]}", *(_BFLOAT16 if bfloat16 else ())]
    return load_library(cell, SOURCES / "kernel.cpp", dtype, trial, *flags)


def load_library(
    name: str, source: Path, dtype: torch.dtype, trial: Trial, *defines: str
) -> ctypes.CDLL:
    """Load a kernel for this dtype and CPU, building it if the cache has no sound one.

    It may include the headers beside it, and those of the layers. A build enters the cache only
    after it has passed `trial`.
    """
    if platform.system() == "Windows":
        raise BackendUnavailableError(
            "its kernel cannot be built on Windows, with any compiler. It builds under WSL."
        )
    flags = [*flags_for_this_cpu(), *defines, f"-DSEQWGAN_REAL={REAL_TYPES[dtype]}"]
    name = f"{name}-{REAL_TYPES[dtype]}-{_fingerprint(flags, source.parent)}.so"
    flags += [f"-I{SOURCES}", str(source)]
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return _load(cache / "seqwgan" / "kernels" / name, flags, trial)
    except BackendUnavailableError:
        raise
    except (OSError, RuntimeError):  # no home, or a cache that is read-only, full or noexec
        try:
            with tempfile.TemporaryDirectory(prefix="seqwgan-") as scratch:
                return _load(Path(scratch) / name, flags, trial)
        except OSError as error:
            raise BackendUnavailableError(
                f"its kernel cannot be stored or loaded: {error}"
            ) from None


def flags_for_this_cpu() -> list[str]:
    return [*_FLAGS, *_INSTRUCTION_SETS.get(torch.backends.cpu.get_cpu_capability(), ())]


def _fingerprint(flags: list[str], folder: Path) -> str:
    host = (platform.system(), platform.machine(), platform.libc_ver(), os.environ.get("CXX"))
    digest = hashlib.sha256(repr((host, flags)).encode())
    for source in sorted({*SOURCES.glob("*.h"), *folder.glob("*.h"), *folder.glob("*.cpp")}):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _load(library: Path, flags: list[str], trial: Trial) -> ctypes.CDLL:
    if not _is_sound(library):
        library.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(library.with_suffix(".lock")):
            if not _is_sound(library):  # another process may have built it while we waited
                _build(library, flags, trial)
    return _open(library)


def _open(library: Path) -> ctypes.CDLL:
    """Linked with -ffast-math, a library makes the thread that loads it flush denormal numbers."""
    return in_new_thread(lambda: ctypes.CDLL(str(library)))


def _checksum(library: Path) -> bytes:
    return hashlib.sha256(library.read_bytes()).hexdigest().encode()


def _is_sound(library: Path) -> bool:
    """Loading a truncated library kills the process, so it is checked first."""
    try:
        return library.with_suffix(".sha256").read_bytes() == _checksum(library)
    except FileNotFoundError:
        return False


def _build(library: Path, flags: list[str], trial: Trial) -> None:
    compiler = find_compiler()
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        built = Path(scratch) / library.name
        command = [*compiler, *flags, "-o", str(built)]
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        if result.returncode != 0:
            raise BackendUnavailableError(
                f"{compiler[0]} could not build its kernel; it needs GCC or Clang with C++17. "
                f"{result.stderr[-1500:]}".strip()
            )
        if fault := trial(_open(built)):
            raise BackendUnavailableError(
                f"the kernel that `{' '.join(compiler)}` built is faulty: {fault}. "
                "Take any floating-point flags out of CXX, or point it at another compiler."
            )
        built.replace(library)
    library.with_suffix(".sha256").write_bytes(_checksum(library))


def find_compiler() -> list[str]:
    chosen = os.environ.get("CXX", "").strip()
    for command in _readings(chosen) if chosen else [["c++"], ["g++"], ["clang++"]]:
        if command and shutil.which(command[0]):
            return command
    missing = "none is on the PATH"
    if chosen:
        missing = f"CXX is `{chosen}`, which was not found or has an unclosed quote"
    raise BackendUnavailableError(
        f"it needs a C++ compiler, and {missing}. Install g++ or clang++, or point CXX at one."
    )


def _readings(text: str) -> list[list[str]]:
    """The text as one path, as a POSIX command, and as a command whose paths hold backslashes."""
    readings = [[text]]
    for escape in ("\\", ""):
        words = shlex.shlex(text, posix=True)
        words.whitespace_split, words.commenters, words.escape = True, "", escape
        with contextlib.suppress(ValueError):  # an unclosed quote
            readings.append(list(words))
    return readings

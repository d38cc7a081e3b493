"""Compiles the kernels on first use and keeps them in the user's cache."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch
from filelock import FileLock

from seqwgan.models.rnn._backends.interface import BackendUnavailableError

SOURCES = Path(__file__).parent
_FLAGS = (
    *("-std=c++17", "-O2", "-ffp-contract=fast", "-fno-strict-aliasing"),
    *("-shared", "-fPIC", "-fvisibility=hidden", "-pthread"),
)
# Named outright, never -march=native: a build then runs on any CPU that would choose the same
# flags, and the flags are part of its name in the cache. NEON needs none.
_INSTRUCTION_SETS = {
    "AVX512": ("-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma", "-mtune=skylake-avx512"),
    "AVX2": ("-mavx2", "-mfma", "-mtune=haswell"),
}
_CELL_TYPES = {"lstm": "Lstm", "gru": "Gru", "rnn_tanh": "Tanh", "rnn_relu": "Relu"}
REAL_TYPES = {torch.float32: "float", torch.float64: "double"}


def load_kernel(cell: str, dtype: torch.dtype) -> ctypes.CDLL:
    """Load the library for this cell, dtype and CPU, building it if the cache has no sound one."""
    flags = [
        *flags_for_this_cpu(),
        f"-DSEQWGAN_CELL={_CELL_TYPES[cell]}",
        f"-DSEQWGAN_REAL={REAL_TYPES[dtype]}",
    ]
    name = f"{cell}-{REAL_TYPES[dtype]}-{_fingerprint(flags)}.so"
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return _load(cache / "seqwgan" / "kernels" / name, flags)
    except BackendUnavailableError:
        raise
    except (OSError, RuntimeError):  # no home, or a cache that is read-only, full or noexec
        try:
            with tempfile.TemporaryDirectory(prefix="seqwgan-") as scratch:
                return _load(Path(scratch) / name, flags)
        except OSError as error:
            raise BackendUnavailableError(
                f"its kernel cannot be stored or loaded: {error}"
            ) from None


def flags_for_this_cpu() -> list[str]:
    return [*_FLAGS, *_INSTRUCTION_SETS.get(torch.backends.cpu.get_cpu_capability(), ())]


def _fingerprint(flags: list[str]) -> str:
    host = (platform.system(), platform.machine(), platform.libc_ver(), os.environ.get("CXX"))
    digest = hashlib.sha256(repr((host, flags)).encode())
    for source in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _load(library: Path, flags: list[str]) -> ctypes.CDLL:
    if not _is_sound(library):
        library.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(library.with_suffix(".lock")):
            if not _is_sound(library):  # another process may have built it while we waited
                _build(library, flags)
    return ctypes.CDLL(str(library))


def _checksum(library: Path) -> bytes:
    return hashlib.sha256(library.read_bytes()).hexdigest().encode()


def _is_sound(library: Path) -> bool:
    """Loading a truncated library kills the process, so it is checked first."""
    try:
        return library.with_suffix(".sha256").read_bytes() == _checksum(library)
    except FileNotFoundError:
        return False


def _build(library: Path, flags: list[str]) -> None:
    compiler = find_compiler()
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        built = Path(scratch) / library.name
        command = [*compiler, *flags, str(SOURCES / "kernel.cpp"), "-o", str(built)]
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        if result.returncode != 0:
            raise BackendUnavailableError(
                f"{compiler[0]} could not build its kernel; it needs GCC or Clang with C++17. "
                f"{result.stderr[-1500:]}".strip()
            )
        built.replace(library)
    library.with_suffix(".sha256").write_bytes(_checksum(library))


def find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {chosen[0]}, which was not found" if chosen else "none is on the PATH"
    raise BackendUnavailableError(
        f"it needs a C++ compiler, and {missing}. Install g++ or clang++, or point CXX at one."
    )

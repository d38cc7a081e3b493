"""Reuses the large buffers of a sweep from one call to the next.

malloc hands blocks of this size back to the system, and faulting their pages in again can take
as long as the sweep itself.
"""

import contextlib
import math
import mmap
import threading
import weakref
from collections import deque
from collections.abc import Sequence

import torch
from torch import Tensor

_SMALLEST = 1 << 17  # bytes; malloc reuses smaller blocks by itself
_SLACK = 2.5  # how much larger than the request a block may be
_HEADROOM = 1.5  # the most that is held, over the most that was ever in use at once


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[mmap.mmap] = []  # oldest first
        # The garbage collector can return a block at any moment, even while the lock is held.
        self._returned: deque[weakref.ref[memoryview]] = deque()
        self._leases: dict[int, tuple[weakref.ref[memoryview], mmap.mmap]] = {}
        self._lent = self._peak = 0

    def lend(self, size: int) -> memoryview:
        """The block comes back when the returned view is dropped."""
        with self._lock:
            self._collect()
            most = int(size * _SLACK)
            fitting = [block for block in self._idle if size <= len(block) <= most]
            if fitting:
                block = min(reversed(fitting), key=len)  # the newest may still be in cache
                self._idle.remove(block)
            else:
                block = self._map(size)
            self._lent += len(block)
            self._peak = max(self._peak, self._lent)
            view = memoryview(block)[:size]
            lease = weakref.ref(view, self._returned.append)
            self._leases[id(lease)] = lease, block
        return view

    def clear(self) -> None:
        with self._lock:
            self._collect()
            self._idle.clear()
            self._peak = self._lent

    def _collect(self) -> None:
        while self._returned:
            _, block = self._leases.pop(id(self._returned.popleft()))
            self._idle.append(block)
            self._lent -= len(block)

    def _map(self, size: int) -> mmap.mmap:
        # The new block can do the work of a somewhat smaller one, so it takes that one's place.
        smaller = [block for block in self._idle if size / _SLACK <= len(block) < size]
        if smaller:
            self._idle.remove(max(smaller, key=len))
        needed = self._lent + size
        while needed + sum(map(len, self._idle)) > _HEADROOM * max(self._peak, needed):
            del self._idle[0]
        try:
            block = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError(f"cannot allocate {size:,} bytes for a recurrent layer") from error
        with contextlib.suppress(AttributeError, OSError):  # Linux only, and only advice
            block.madvise(mmap.MADV_HUGEPAGE)
        return block


_POOL = _Pool()
_WORKSPACES: list[Tensor] = []  # as many as there have been sweeps running at once
_CPU = torch.device("cpu")


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Like `torch.empty` on the CPU."""
    size = math.prod(shape) * dtype.itemsize
    if size < _SMALLEST:
        return torch.empty(*shape, dtype=dtype, device=_CPU)
    # Not .view(): autograd restricts what may be done to a view that a Function returns.
    return torch.frombuffer(_POOL.lend(size), dtype=dtype).resize_(*shape)


def borrow_workspace() -> Tensor:
    """The scratch memory of an earlier sweep, which is likely to be large enough."""
    try:
        return _WORKSPACES.pop()
    except IndexError:
        return empty((0,), torch.uint8)


def return_workspace(workspace: Tensor) -> None:
    _WORKSPACES.append(workspace)


def empty_cache() -> None:
    """Give the system back the idle buffers that the `cpp` backend keeps for reuse."""
    _WORKSPACES.clear()
    _POOL.clear()

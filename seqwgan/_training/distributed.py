"""The processes that train one run together under torchrun. Without it, there is one."""

import atexit
import contextlib
import functools
import math
import os
import secrets
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch import distributed as dist

from seqwgan._errors import UserError, describe

_T = TypeVar("_T")
_TIMEOUT_VARIABLE = "SEQWGAN_TEAM_TIMEOUT"
_DEFAULT_SECONDS = 600


class DistributedContext:
    """All processes must make the same calls in the same order. Only rank 0 writes files."""

    def __init__(self, rank: int = 0, size: int = 1, local_rank: int = 0) -> None:
        self.rank, self.size, self.local_rank = rank, size, local_rank
        self.is_rank_zero = rank == 0
        self.is_broken = False  # the others are no longer at the same call
        self._groups: dict[tuple[str, ...], Any] = {}
        self._gradient_group: Any = None  # None is gloo, which carries everything else

    def use(self, device: torch.device) -> None:
        """Gradients go through NCCL if each process has a GPU of its own."""
        if self.size == 1:
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        host = socket.gethostname()
        places = tuple(self.gather(f"{host} {device}" if device.type == "cuda" else ""))
        can_use_nccl = all(places) and len(set(places)) == self.size and dist.is_nccl_available()
        if can_use_nccl and places not in self._groups:
            self._groups[places] = dist.new_group(backend="nccl", timeout=_timeout())
        self._gradient_group = self._groups.get(places)

    def rows_of(self, batch: int) -> slice:
        """This process's part of a batch."""
        return slice(batch * self.rank // self.size, batch * (self.rank + 1) // self.size)

    def mean(self, tensors: Sequence[Tensor], batch: int) -> Sequence[Tensor]:
        """From means over each process's rows to means over the batch, in one exchange."""
        if self.size == 1:
            return tensors
        rows = self.rows_of(batch)
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        flat *= (rows.stop - rows.start) / batch
        with self._detecting_lost_peers():
            dist.all_reduce(flat, group=self._gradient_group)
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]

    def max(self, number: int) -> int:
        if self.size == 1:
            return number
        with self._detecting_lost_peers():
            dist.all_reduce(held := torch.tensor(number), dist.ReduceOp.MAX)
        return int(held)

    def gather(self, value: _T) -> list[_T]:
        values = [value] * self.size
        if self.size > 1:
            with self._detecting_lost_peers():
                dist.all_gather_object(values, value)
        return values

    def on_rank_zero(self, work: Callable[[], _T]) -> _T:
        """Runs `work` on rank 0. Every process gets its result, or raises."""
        with self.sharing_errors():
            results: list[Any] = [work() if self.is_rank_zero else None]
        if self.size > 1:
            with self._detecting_lost_peers():
                dist.broadcast_object_list(results, 0)
        return results[0]

    @contextlib.contextmanager
    def sharing_errors(self) -> Iterator[None]:
        """For work with no exchange in it. If it fails in any process, all raise."""
        try:
            yield
        except Exception as error:
            self.gather(describe(error) or repr(error))
            raise
        for rank, cause in enumerate(self.gather("")):
            if cause:
                raise UserError(f"Process {rank} failed: {cause}")

    @contextlib.contextmanager
    def communicating(self) -> Iterator[None]:
        """For work with exchanges in it. If it fails here, the others cannot be told."""
        try:
            yield
        except Exception:
            self.is_broken = self.size > 1
            raise

    @contextlib.contextmanager
    def _detecting_lost_peers(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            self.is_broken = True
            raise ConnectionError(
                f"Another process of this job has died or stopped answering. Its last checkpoint "
                f"can be resumed. ({str(error).splitlines()[0][:300]})"
            ) from None


@functools.cache
def current_context() -> DistributedContext:
    """The process group is made once, and serves every job of a sweep."""
    environment = os.environ
    if environment.get("WORLD_SIZE", "1") == "1" or "MASTER_ADDR" not in environment:
        return DistributedContext()
    if not dist.is_available():
        raise UserError("This build of torch has no torch.distributed. Train in one process.")
    timeout = _timeout()
    try:
        store, rank, size = next(dist.rendezvous("env://", timeout=timeout))
        store = _fresh_store(dist.PrefixStore("seqwgan", store), rank, size, timeout)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=timeout)
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise UserError(f"The job's processes could not find each other: {error}") from None
    atexit.register(_leave)
    return DistributedContext(rank, size, int(environment.get("LOCAL_RANK", 0)))


def _leave() -> None:
    """A gloo thread that frees its last tensor while Python shuts down aborts the process."""
    dist.destroy_process_group()
    time.sleep(0.2)


def _fresh_store(store: "dist.Store", rank: int, size: int, timeout: timedelta) -> "dist.Store":
    """A part of the store under a prefix that no earlier attempt has used.

    After a restart, torchrun's store still holds the dead processes' addresses, and its count of
    restarts differs between nodes. So each rank asks under a random name, and rank 0 answers.
    """
    name, deadline = secrets.token_hex(8), time.monotonic() + timeout.total_seconds()
    if rank:
        store.set(f"asking/{rank}", name)
        prefix = store.get(f"answer/{name}").decode()
        store.add(f"told/{prefix}", 1)
        return dist.PrefixStore(prefix, store)
    while store.add(f"told/{name}", 0) < size - 1:
        if time.monotonic() > deadline:
            raise TimeoutError("some never came")
        for other in range(1, size):
            store.set(f"answer/{store.get(f'asking/{other}').decode()}", name)
        time.sleep(0.01)
    return dist.PrefixStore(name, store)


def _timeout() -> timedelta:
    given = os.environ.get(_TIMEOUT_VARIABLE, _DEFAULT_SECONDS)
    with contextlib.suppress(ValueError, OverflowError):
        if 0 < float(given) < math.inf:
            return timedelta(seconds=float(given))
    raise UserError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0, not {given!r}.")

"""Times a training step in all of torchrun's processes against the same step in one of them."""

import argparse
import functools
import math
import statistics
import time
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from benchmarks.measuring import machine, milliseconds, print_header, print_row
from seqwgan._cli.overrides import compose
from seqwgan._config.schema import Config
from seqwgan._training.distributed import DistributedContext, current_context
from seqwgan._training.trainer import Trainer
from seqwgan.data.loading import load_data

_STEPS_IN_A_TURN = 3


class _CountingContext(DistributedContext):
    def __init__(self, distributed: DistributedContext) -> None:
        super().__init__(distributed.rank, distributed.size, distributed.local_rank)
        self.sent: list[Tensor] = []

    def mean(self, tensors: list[Tensor], batch: int) -> list[Tensor]:  # type: ignore[override]
        self.sent.append(_flat(tensors))
        return list(super().mean(tensors, batch))


def row(config: Config, distributed: DistributedContext, rounds: int) -> list[object]:
    data, cpu, counting = load_data(config), torch.device("cpu"), _CountingContext(distributed)
    Trainer(config, data, cpu, counting).train_step()
    alone, shared = Trainer(config, data, cpu), Trainer(config, data, cpu, distributed)
    work: dict[str, Callable[[], object]] = {
        "alone": lambda: distributed.on_rank_zero(functools.partial(_step, alone, 1)),
        "threads": lambda: distributed.on_rank_zero(
            functools.partial(_step, alone, distributed.size)
        ),
        "team": lambda: (shared.train_step(), distributed.max(0)),
        "exchanges": lambda: [distributed.mean([sent], distributed.size) for sent in counting.sent],
    }
    turns: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):  # `interleaved` repeats by the clock, on which processes disagree
        for name, run in work.items():
            run()
            start = time.perf_counter()
            for _ in range(_STEPS_IN_A_TURN):
                run()
            turns[name].append((time.perf_counter() - start) / _STEPS_IN_A_TURN)
    seconds = {name: statistics.median(times) for name, times in turns.items()}
    sent = f"{len(counting.sent)}, {sum(tensor.nbytes for tensor in counting.sent) / 1e6:.2f} MB"
    gain = f"{seconds['alone'] / seconds['team']:.2f}x"
    return [config.train.batch_size, *map(milliseconds, seconds.values()), gain, sent]


def differences(config: Config, distributed: DistributedContext) -> str:
    """Between one process and several."""
    data, gradients, weights = load_data(config), [], []
    for members in (DistributedContext(), distributed):
        trainer, seen = Trainer(config, data, torch.device("cpu"), members), []
        critic = list(trainer.wgan.critic.parameters())
        trainer.wgan.critic_optimizer.after_step = lambda seen=seen, critic=critic: seen.append(
            _flat(p.grad for p in critic)
        )
        for _ in range(3):
            trainer.train_step()
        gradients.append(seen[0])
        weights.append(_flat([*critic, *trainer.wgan.generator.parameters()]))
    return (
        f"The first gradients differ by {torch.dist(*gradients) / gradients[0].norm():.0e} of "
        f"their norm, and the weights after 3 steps by up to {torch.dist(*weights, math.inf):.0e}."
    )


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def _step(trainer: Trainer, threads: int) -> None:
    torch.set_num_threads(threads)
    trainer.train_step()
    torch.set_num_threads(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train.py")
    parser.add_argument("--batches", nargs="*", type=int, default=[64, 256])
    parser.add_argument("--rounds", type=int, default=7)
    args, distributed = parser.parse_args(), current_context()
    if (size := distributed.size) == 1:
        parser.error("start it with torchrun --nproc-per-node=2 -m benchmarks.scaling")
    torch.set_num_threads(1)
    settings = ["data.bundled=true", "likelihood.warm_start=0", *args.overrides]
    configs = (compose([*settings, f"train.batch_size={batch}"]) for batch in args.batches)
    rows = [row(config, distributed, args.rounds) for config in configs]
    agreement = differences(compose(settings), distributed)
    if distributed.is_rank_zero:
        ways = ["1 process", f"1 process, {size} threads", f"{size} processes", "exchanges alone"]
        print_header(f"{machine()}, in ms", ["batch", *ways, "gain", "all-reduces"])
        for cells in rows:
            print_row(cells)
        print(f"\n{agreement}")


if __name__ == "__main__":
    main()

"""Times a private critic update on MNIST against an ordinary one, and against stock layers."""

import argparse
import copy

import torch
from torch import Tensor, nn

from benchmarks.contenders import without_onednn
from benchmarks.measuring import interleaved, machine, milliseconds, print_header, print_row
from seqwgan._config.presets import load_config
from seqwgan._privacy import entropy
from seqwgan._training.private_steps import NoisyGradients
from seqwgan._training.trainer import Trainer
from seqwgan.data.batches import BatchSource, GivenOrder
from seqwgan.data.loading import load_data
from seqwgan.models.blocks import LeakyReLU
from seqwgan.models.rnn import PerSampleGradients

_MAPPED = 32  # sequences at once, which is about the fastest


def with_first_state(
    layer: nn.LSTM, arguments: tuple[Tensor]
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Under vmap, the stock layer cannot make its own."""
    zeros = (0 * arguments[0][:1, :, :1].detach()).expand(-1, -1, layer.hidden_size)
    return arguments[0], (zeros, zeros)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    config, cpu = (
        load_config("mnist", {"data.bundled": True, "model.backend": "cpp"}),
        torch.device("cpu"),
    )
    trainer = Trainer(config, data := load_data(config), cpu)
    wgan, stock = trainer.wgan, copy.deepcopy(trainer.wgan.critic)
    for layer in stock.modules():
        if isinstance(layer, nn.RNNBase):
            layer.__class__ = getattr(nn, layer.mode)
            layer.register_forward_pre_hook(with_first_state)
        elif isinstance(layer, LeakyReLU):
            layer.forward = nn.LeakyReLU(0.2).forward  # type: ignore[method-assign]
    weights = {name: each.detach() for name, each in stock.named_parameters()}

    def drawn(which: Tensor, rng: torch.Generator) -> tuple[Tensor, ...]:
        source = BatchSource(len(which), slice(None), rng, GivenOrder(which))
        with torch.no_grad():
            return (
                *wgan.objective.pair(wgan.objective.batch(source, with_real=True))[:3],
                source.uniform(),
            )

    def loss(
        weights: dict[str, Tensor], real: Tensor, fake: Tensor, label: Tensor, share: Tensor
    ) -> Tensor:
        def score(x: Tensor) -> Tensor:
            return torch.func.functional_call(stock, weights, (x, label.expand(len(x)), None))

        slope = torch.func.grad(lambda x: score(x[None])[0])(torch.lerp(fake, real, share))
        return score(torch.stack((real, fake))).diff()[0] + 10 * (slope.norm() - 1).square()

    def looped(which: Tensor, rng: torch.Generator):  # type: ignore[no-untyped-def]
        for parts in zip(*drawn(which, rng), strict=True):
            yield PerSampleGradients(
                [x[None] for x in torch.func.grad(loss)(weights, *parts).values()]
            )

    def mapped(which: Tensor, rng: torch.Generator):  # type: ignore[no-untyped-def]
        for parts in zip(*(x.split(_MAPPED) for x in drawn(which, rng)), strict=True):
            grads = torch.vmap(torch.func.grad(loss), (None, 0, 0, 0, 0))(weights, *parts)
            yield PerSampleGradients(list(grads.values()))

    def private(gradients):  # type: ignore[no-untyped-def]
        noisy = NoisyGradients(gradients, data.owners, args.batch, len(data))

        def update() -> None:
            parameters = list(wgan.critic.parameters())
            for parameter, grad in zip(parameters, noisy(parameters, 1.0, 1.0), strict=True):
                parameter.grad = grad
            wgan.critic_optimizer.step()

        return update

    def ordinary() -> None:
        source = BatchSource(args.batch, slice(None), torch.Generator(), trainer.order)
        wgan.update_critic(wgan.objective.batch(source, with_real=True), source.uniform())

    ours = trainer.family.entity_gradients(wgan.generator, wgan.critic, wgan.loss, data, cpu)
    with without_onednn():
        norms = [
            torch.cat([x.norms for x in way(torch.arange(4), torch.Generator())])
            for way in (ours, looped)
        ]
    torch.testing.assert_close(*norms, rtol=1e-3, atol=0)
    entropy.poisson_sample = lambda count, rate: torch.randperm(count)[: args.batch]  # equal work
    work = {"ordinary": ordinary, "private": private(ours)}
    work["stock layers, a loop"] = without_onednn()(private(looped))
    work["stock layers, vmap"] = without_onednn()(private(mapped))
    seconds = interleaved(work, args.rounds)
    title = f"{machine()}, {args.threads} thread(s), a batch of {args.batch}"
    print_header(title, ["critic update", "ms", "over the private one"])
    for name, each in seconds.items():
        print_row([name, milliseconds(each), f"{each / seconds['private']:.2f}"])


if __name__ == "__main__":
    main()

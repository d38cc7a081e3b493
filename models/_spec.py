"""What a factory of networks is called with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkSpec:
    """The sizes that a generator or a critic must fit, and the config's settings for it.

    A generator is called as `generator(noise, labels, lengths)`, from (B, T, noise_size) to
    (B, T, features). A critic is called as `critic(x, labels, lengths)`, from (B, T, features) to
    (B,). `labels` and `lengths` are (B,) integers, or None where the data has no classes or all its
    sequences are equally long.
    """

    features: int  # the width that this network reads or writes
    steps: int  # of the longest training sequence
    classes: int  # 0 without labels
    noise_size: int
    hidden_size: int
    num_layers: int

"""The type and range of every config key. The default values are in configs/."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from seqwgan._config.validation import BY_FAMILY, Rule, build, flatten, one_of, unflatten
from seqwgan.losses import LOSSES, PENALTIES

IMAGE_SETS = {"mnist": "MNIST", "fashion_mnist": "FashionMNIST"}  # with torchvision's names
DECIMAL_MARKS = {"point": ".", "comma": ","}
# Where two fit a file equally well, the earlier one wins.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " ", "none": "\x1f"}
DATE_ORDERS = ("dmy", "mdy", "ymd")
_CONFIDENTIAL = ("auto", True, False)

Count = Annotated[int, Rule("at least 1 and at most 1e12", lambda n: 1 <= n <= 1e12)]
CountOrZero = Annotated[int, Rule("at least 0 and at most 1e12", lambda n: 0 <= n <= 1e12)]
Positive = Annotated[float, Rule("above 0", lambda x: x > 0)]
Weight = Annotated[float, Rule("at least 0", lambda x: x >= 0)]
Share = Annotated[float, Rule("between 0 and 1", lambda x: 0 <= x <= 1)]
Decay = Annotated[float, Rule("at least 0 and below 1", lambda x: 0 <= x < 1)]

_DIVIDES_IMAGE = Rule(
    "a divisor of 784, such as 1 (pixel by pixel), 28 (a row) or 56 (two rows)",
    lambda n: n >= 1 and 784 % n == 0,
)
_WEB_ADDRESS = Rule("an http(s) address", lambda url: url.startswith(("http://", "https://")))
_DECLARED = Rule(
    "a range or a list of levels for each column, such as {age:[0,110],sex:[f,m]}",
    lambda columns: all(
        each and all(isinstance(value, (str, int, float)) for value in each)
        for each in columns.values()
    ),
)
_DEVICE = Rule(
    "auto, cpu, cuda, cuda:N or mps",
    lambda name: bool(re.fullmatch(r"auto|cpu|cuda(:[1-9]?[0-9])?|mps", name)),
)


@dataclass(frozen=True, kw_only=True)
class ReadingConfig:
    """The `data` keys that say how a file is read. None leaves a choice to the reader."""

    window: Count | None = None
    id_column: str | list[str] | None = None
    time_column: str | None = None
    label_column: str | None = None
    columns: Annotated[list[str] | None, Rule("at least one name", bool)] = None
    drop_columns: list[str] | None = None
    header_row: Annotated[int | None, Rule("from 0 to 100000", lambda n: 0 <= n <= 100_000)] = None
    separator: Annotated[str | None, one_of(SEPARATORS)] = None
    decimal: Annotated[str | None, one_of(DECIMAL_MARKS)] = None
    date_order: Annotated[str | None, one_of(DATE_ORDERS)] = None
    interpolate: bool = False
    layout: Annotated[str | None, one_of(("long", "wide", "text", "words"))] = None
    encoding: str | None = None
    missing_values: list[str] | None = None

    @property
    def id_columns(self) -> list[str]:
        return [self.id_column] if isinstance(self.id_column, str) else self.id_column or []


@dataclass(frozen=True)
class DataConfig(ReadingConfig):
    name: Annotated[str, one_of([*IMAGE_SETS, "file", "images", "sines"])]
    holdout: Decay
    # Image sets:
    root: str | None
    pixels_per_step: Annotated[int, _DIVIDES_IMAGE]
    image_size: Annotated[int | None, Rule("from 4 to 256", lambda n: 4 <= n <= 256)]
    keep_labels: Annotated[list[CountOrZero] | None, Rule("at least one label", bool)]
    bundled: bool
    mirror: Annotated[str | None, _WEB_ADDRESS]
    timeout: Annotated[float, Rule("above 0 and at most 3600", lambda x: 0 < x <= 3600)]
    # Files:
    path: str | None
    stride: Count
    kinds: list[str] | None
    ignore_rules: list[str] | None
    clip: bool
    confidential: Annotated[bool | str, Rule("auto, true or false", _CONFIDENTIAL.__contains__)]
    known_columns: list[str] | None
    exportable: bool = True


@dataclass(frozen=True)
class NetworkConfig:
    hidden_size: Annotated[Count, BY_FAMILY]
    num_layers: Count
    head_size: Annotated[CountOrZero, BY_FAMILY]
    # configs/ leaves it out, so that Hydra takes it as +model.critic._target_=.
    _target_: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class GeneratorConfig(NetworkConfig):
    kind: str  # "auto", or a family's name; models/registry.py checks it
    prior_components: Annotated[int, Rule("from 0 to 256", lambda n: 0 <= n <= 256)]
    mapped: bool
    calibrated: bool


@dataclass(frozen=True)
class CriticConfig(NetworkConfig):
    level_size: Annotated[CountOrZero, BY_FAMILY]
    score: Annotated[str | None, one_of(("mean", "last", "joint", "running"))]
    bidirectional: Annotated[bool, BY_FAMILY]
    by_columns: bool
    constraint: Annotated[str | None, one_of(("clip", "spectral"))]
    clip_at: Positive


@dataclass(frozen=True)
class ModelConfig:
    cell: Annotated[str, one_of(("lstm", "gru"))]
    backend: Annotated[str, one_of(("auto", "cpp", "triton", "torch"))]
    conditional: bool
    noise_size: Count
    step_noise_size: CountOrZero
    embedding_size: Count
    segment_length: Annotated[int, Rule("at least 2", lambda n: n >= 2), BY_FAMILY]
    generator: GeneratorConfig
    critic: CriticConfig


@dataclass(frozen=True)
class TrainConfig:
    steps: Count
    critic_iterations: Annotated[Count, BY_FAMILY]
    batch_size: Annotated[Count, BY_FAMILY]
    ema_decay: Decay
    cuda_graphs: bool
    replay: bool | None = None  # on a CPU; by default, only without a user's code


@dataclass(frozen=True)
class LossConfig:
    kind: Annotated[str | None, one_of(LOSSES)]
    lambda_gp: Weight | None
    penalty: Annotated[str | None, one_of(PENALTIES)]
    _target_: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class LikelihoodConfig:
    warm_start: Annotated[Share, BY_FAMILY]
    prior: Weight
    critic_weight: Weight


@dataclass(frozen=True)
class OptimConfig:
    lr: Positive
    critic_lr: Positive | None
    generator_lr: Positive | None
    betas: Annotated[list[Decay], Rule("two numbers", lambda pair: len(pair) == 2)]
    eps: Positive
    decay_fraction: Share


@dataclass(frozen=True)
class LogConfig:
    every: Count
    samples_every: CountOrZero | None


@dataclass(frozen=True)
class CheckpointConfig:
    every: CountOrZero


@dataclass(frozen=True)
class EvalConfig:
    every: CountOrZero
    score: Annotated[str, one_of(["auto", "detection", "features", "summaries", "ngrams"])]
    sequences: Annotated[int, Rule("at least 16", lambda n: n >= 16)]


@dataclass(frozen=True)
class PrivacyConfig:
    epsilon: Annotated[float | None, Rule("from 0.05 to 100", lambda x: 0.05 <= x <= 100)] = None
    delta: Annotated[float | None, Rule("from 1e-10 to 0.01", lambda x: 1e-10 <= x <= 0.01)] = None
    public: Annotated[dict[str, list[Any]] | None, _DECLARED] = None
    public_init: bool = False
    batch_size: Count | None = None
    warm_steps: CountOrZero | None = None


@dataclass(frozen=True)
class Config:
    seed: Annotated[int, Rule("at least 0", lambda n: n >= 0)]
    device: Annotated[str, _DEVICE]
    resume: str | None
    data: DataConfig
    model: ModelConfig
    train: TrainConfig
    loss: LossConfig
    likelihood: LikelihoodConfig
    optim: OptimConfig
    log: LogConfig
    checkpoint: CheckpointConfig
    eval: EvalConfig
    init: str | None = None
    privacy: PrivacyConfig = PrivacyConfig()

    def by_key(self) -> dict[str, Any]:
        return flatten(asdict(self))

    def with_values(self, values: Mapping[str, Any]) -> "Config":
        """They are given by dotted key, and are checked."""
        return build(Config, unflatten({**self.by_key(), **values}))

    @property
    def fills(self) -> bool:
        """The run completes real sequences, so its data may have gaps, and it is judged by them."""
        return self.model.generator.kind == "infilling"

    @property
    def warm_steps(self) -> int:
        """Of a family that has a warm start."""
        return 10 * int(self.likelihood.warm_start * self.train.steps / 10)

"""The metrics that a run logs: each one's tag in TensorBoard, and what to look for in it."""

from typing import NamedTuple


class Tag(NamedTuple):
    name: str
    description: str


SCALARS = {
    "wasserstein": Tag(
        "critic/wasserstein",
        "The mean score of real training sequences, less that of generated ones. It should rise at "
        "first, and then fall as the samples improve. If it stays high, the generator is stuck.",
    ),
    "wasserstein_held_out": Tag(
        "critic/wasserstein_held_out",
        "The same on real sequences that training never sees. It should follow "
        "critic/wasserstein. If it stays well below, the critic is memorising its training data.",
    ),
    "critic_lead": Tag(
        "critic/lead",
        "How far the critic's AUC on held-out series is above chance. It sets the critic's "
        "weight, so at 0 the generator trains by likelihood alone. Look for a rise, then a fall.",
    ),
    "gradient_penalty": Tag(
        "critic/gradient_penalty",
        "The penalty, before loss.lambda_gp weights it. It should soon fall well below 1. Spikes "
        "call for a lower optim.lr.",
    ),
    "gradient_norm": Tag(
        "critic/gradient_norm",
        "The mean norm of the critic's gradient in its input. The two-sided penalty should hold it "
        "near 1, and the one-sided one below about 1. If it is far above, raise loss.lambda_gp.",
    ),
    "gradient_norm_spread": Tag(
        "critic/gradient_norm_spread",
        "The standard deviation of that norm within a batch. It should be a small part of the "
        "mean. If it is as large, a few sequences drive the generator's updates.",
    ),
    "critic_loss": Tag(
        "loss/critic",
        "All that the critic minimises, with the weighted penalty. With the Wasserstein loss it "
        "should be negative, and rise towards 0.",
    ),
    "generator_loss": Tag(
        "loss/generator",
        "The generator's adversarial loss. Its level drifts with the critic's and means nothing, "
        "so look only for sudden jumps.",
    ),
    "nll": Tag(
        "loss/nll",
        "The negative log-likelihood of a value in training, in nats; for images, an upper bound. "
        "It should fall, and then level off.",
    ),
    "first_row_nll": Tag(
        "loss/first_row_nll",
        "The same for each sequence's first row. It should fall, and then level off.",
    ),
    "fill_error": Tag(
        "loss/fill_error",
        "The best estimate's error in hidden cells, over what a random walk would leave in such a "
        "gap. It should fall, and then level off.",
    ),
    "fill_crps": Tag("loss/fill_crps", "The same for the draws' CRPS. It should fall too."),
    "clip": Tag(
        "privacy/clip",
        "The most that one entity may add to a private update. It follows the size of the "
        "stand-in's gradients, and should change slowly.",
    ),
    "noise_multiplier": Tag(
        "privacy/noise_multiplier",
        "The noise in a private update, over the clip. It should be level, and rises only if "
        "steps are repeated or added.",
    ),
    "score": Tag(
        "eval/score",
        "How far the samples are from real data. It should fall. If it rises again, sampling "
        "still uses the best checkpoint.",
    ),
    "best_score": Tag(
        "eval/best_score",
        "The lowest score so far, which is that of best.pt. If it still falls at the end, more "
        "train.steps may help.",
    ),
    "learning_rate": Tag(
        "optim/learning_rate",
        "The generator's rate. It should be level, and fall to 0 over optim.decay_fraction.",
    ),
    "critic_learning_rate": Tag(
        "optim/critic_learning_rate",
        "The critic's rate, where the two differ. It should fall to 0 at the end.",
    ),
    "generator_learning_rate": Tag(
        "optim/generator_learning_rate",
        "The generator's rate, where the two differ. It should fall to 0 at the end.",
    ),
    "steps_per_second": Tag(
        "throughput/steps_per_second",
        "Generator updates a second. It should be level, apart from scores and a warm start's end.",
    ),
    "sequences_per_second": Tag(
        "throughput/sequences_per_second",
        "Real sequences read a second. Look at this one to compare batch sizes or devices.",
    ),
}
CUSTOM = Tag("custom/", "A metric that your own loss returns. Look for what you meant it to show.")
SAMPLES = Tag(
    "samples",
    "Samples from the same noise at every step. Look for variety within each class, and for "
    "series with the levels, jumps and gaps of the real ones.",
)
TEXTS = Tag(
    "samples/text_summary",
    "Samples from the same noise at every step. Look for real words or motifs, and for variety.",
)
CONFIG = Tag("config/text_summary", "The run's settings. Look for a new entry after a resume.")

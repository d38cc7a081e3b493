"""Generate more signals of a scarce class, and see what they do for a classifier.

python examples/scarce_class.py [STEPS]
"""

import sys

import numpy as np

import seqwgan

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
rng, time = np.random.default_rng(0), np.linspace(0, 1, 100)


def knocks(labels: np.ndarray) -> np.ndarray:
    """Made-up knocks that ring out. A cracked part rings a little lower."""
    start = rng.uniform(0.1, 0.3, (len(labels), 1))
    pitch = rng.normal(np.where(labels == "cracked", 9, 11), 0.6)[:, None]
    since = (time - start).clip(0)
    x = np.sin(2 * np.pi * pitch * since) * np.exp(-5 * since)
    return (x + rng.normal(0, 0.05, x.shape))[..., None]


labels, unseen = np.repeat(["sound", "cracked"], (120, 12)), np.repeat(["sound", "cracked"], 200)
data = seqwgan.Samples(knocks(labels), labels, np.full(132, 100))
test = seqwgan.Samples(knocks(unseen), unseen, np.full(400, 100))

sampler = seqwgan.fit(data.x, {"train.steps": steps}, labels=data.labels)
print("More cracked parts:", sampler.sample(100, label="cracked", seed=0).x.shape)

for each in seqwgan.evaluate(sampler, data=data, test=test, judges=0)["analyses"]["augmentation"]:
    print(f"Found of the {each['label']} parts:", each["accuracy"])

"""Learn DNA in which a motif has a partner 40 letters later, and look for both in the samples.

python examples/dna_motifs.py [STEPS]
"""

import re
import sys

import numpy as np

import seqwgan

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2000

rng, strands = np.random.default_rng(0), []
for at in rng.integers(55, size=2000):
    letters = "".join(rng.choice([*"ACGT"], 100))
    strands.append(f"{letters[:at]}TATAAT{letters[at + 6 : at + 40]}GGCCGC{letters[at + 46 :]}")

samples = seqwgan.fit(strands, {"train.steps": steps}).sample(500, seed=0).to_strings()
print(*samples[:5], sep="\n")
share = np.mean([bool(re.search("TATAAT.{34}GGCCGC", each)) for each in samples])
print(f"{share:.0%} of the samples have both motifs, at that distance.")

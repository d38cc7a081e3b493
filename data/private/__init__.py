"""Data under differential privacy. The way through is read, measure, and draw a stand-in.

1. Reading makes no choice by the values, so that no entity changes how another is read.
2. Measuring looks at the rows only through an `Allowance`, and gives noisy statistics.
3. The stand-in is drawn from those alone. It takes the data's place everywhere: the schema, the
   profile, the warm start and the previews all come from it, at no further cost.

The real sequences then serve only for noisy training steps, and for `evaluate`.
"""

"""Differential privacy: secret randomness, noisy statistics, and the account of what they cost."""

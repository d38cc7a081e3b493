"""A file for each group of rules. `registry.py` imports them all."""

"""Hydra reads this folder as a package."""

"""Figures of how near samples are to real data."""

"""Draws sequences from a trained generator, and writes them to files."""

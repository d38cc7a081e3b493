"""The generator for series, which draws each row given the rows before it."""

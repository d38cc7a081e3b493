"""The column kinds, rules and layout of a table's matrix, in plain values and without pandas."""

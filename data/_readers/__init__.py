"""Reads a user's file into `Series`. Importing any module here but `source` may import pandas."""

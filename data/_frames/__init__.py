"""Between DataFrames and the matrix that `_tables` describes. Every module here needs pandas."""

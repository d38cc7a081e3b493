"""How a table writes its values: their dtypes, and numbers and times as text."""

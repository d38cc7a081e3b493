"""Tables: what kind each column is, the rules that it keeps, and the way back to a DataFrame."""

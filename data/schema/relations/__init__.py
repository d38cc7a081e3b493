"""Rules that tie columns or rows together. Each kind has a file to keep it, and one to find it."""

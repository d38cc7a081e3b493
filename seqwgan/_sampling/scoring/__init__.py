"""Scores how strange real rows and sequences are to a run."""

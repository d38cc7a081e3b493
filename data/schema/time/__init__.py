"""Times as numbers, the calendar, and the times that generated sequences get."""

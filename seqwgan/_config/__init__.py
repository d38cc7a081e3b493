"""The config's keys, and the data and networks that they describe."""

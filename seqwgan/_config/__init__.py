"""The config's keys: their types and ranges, and the presets that fill them."""

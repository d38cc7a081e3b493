"""Speed and memory measurements. Run each from the project's root: `python -m benchmarks.NAME`."""

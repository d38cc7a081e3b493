import os

# Test processes share the cores, so each has one thread unless a test asks for more, and idle
# threads sleep rather than spin. OpenMP reads these once, when torch is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

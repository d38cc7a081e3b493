import os

# Test processes share the cores, so torch's idle threads must sleep rather than spin. OpenMP reads
# this once, when torch is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

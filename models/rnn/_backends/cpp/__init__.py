"""The `cpp` backend: vectorised, threaded CPU kernels, built on first use."""

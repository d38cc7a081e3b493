"""The GPU backend. All of it but `choice` imports Triton."""

"""How good generated sequences are. Takes tensors, and knows nothing of runs or their files."""

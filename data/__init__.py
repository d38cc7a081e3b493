"""Training data: reading it, describing it and serving it in batches."""

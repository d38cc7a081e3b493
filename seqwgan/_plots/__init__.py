"""Pictures of real and generated sequences."""

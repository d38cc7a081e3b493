"""The WGAN-GP algorithm, its schedule, and what a run records along the way."""

# @package _global_
# The textbook settings. They need far more steps than the defaults do.
model:
  noise_size: 32
  generator: {num_layers: 2, head_size: 0, prior_components: 0}
  critic: {hidden_size: 128, num_layers: 2, head_size: 0, score: last}
train:
  steps: 50000
optim:
  lr: 1.0e-4
  decay_fraction: 0.0

# @package _global_
# The textbook settings. They need far more steps than the defaults do.
model:
  noise_size: 32
  generator: {hidden_size: 128, num_layers: 2, head_size: 0, mapped: false}
  critic: {hidden_size: 128, num_layers: 2, head_size: 0, score: last, by_columns: false}
train:
  steps: 50000
  critic_iterations: 5
optim:
  lr: 1.0e-4
  decay_fraction: 0.0
loss: {kind: wasserstein, lambda_gp: 10.0, penalty: two_sided}
